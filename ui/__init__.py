"""All that imports QGIS. No runtime is loaded here: the model runs in a worker process."""
