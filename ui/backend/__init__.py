"""The backend for QGIS: its data providers, its OGR and a worker process."""
