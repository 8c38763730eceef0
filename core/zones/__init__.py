"""Sums over polygons, and the random samples that check them."""
