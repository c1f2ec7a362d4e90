"""The experiment of the live shadows, run on saved requests."""
