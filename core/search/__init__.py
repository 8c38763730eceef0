"""Chooses and ranks the tiles of one or more layers."""
