"""Adapts a finished model to a user's captions. It also runs in QGIS's worker."""
