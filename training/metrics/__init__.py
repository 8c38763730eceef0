"""Scores of captions and of search, each with a bootstrap interval."""
