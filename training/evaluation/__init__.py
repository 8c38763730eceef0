"""Scores a model's captions and search, with bootstrap intervals, and draws figures."""
