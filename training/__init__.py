"""Makes and scores models: data sets, word vectors, losses, recipes and metrics."""
