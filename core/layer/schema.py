"""Format 1 of the tile layer: its table, its fields and their fixed values."""

UNFAMILIAR = "unfamiliar"  # The theme of a tile that is unlike anything the model learnt from.
