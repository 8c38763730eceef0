"""The public functions. Each collects its arguments and calls a job in `core.jobs`."""
