"""Trains, teaches and scores models. `train.py` is the way from a recipe to a model folder."""
