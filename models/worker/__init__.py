"""The process that runs the model for QGIS, and the messages that they exchange."""
