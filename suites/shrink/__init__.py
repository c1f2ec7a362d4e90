"""Reducing a flip to the smallest request and change that still cause it."""
