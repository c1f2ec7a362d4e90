"""Perturbers that change what the tools returned."""
