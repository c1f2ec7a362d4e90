"""The live dashboard: one module for each page, and what they share."""
