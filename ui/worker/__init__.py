"""The process that runs the model, and the Python environment that it lives in."""
