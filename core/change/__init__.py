"""Compares two dates: which tiles share ground, how their pixels and tags differ, and in words."""
