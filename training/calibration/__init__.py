"""Fits a finished model's confidence and its probes for unfamiliar imagery."""
