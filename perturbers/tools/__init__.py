"""Perturbers that change the tools on offer."""
