"""Policies in YAML: their form, their CEL and their shortcuts."""
