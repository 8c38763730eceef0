"""The dock's tab that makes a tile layer."""
