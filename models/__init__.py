"""The network, the model folder, the two runtimes and the worker process."""
