"""Tile layers and search results as layers of the QGIS project."""
