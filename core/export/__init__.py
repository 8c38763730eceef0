"""Hands tiles on: as vector files, as training data, or as a report."""
