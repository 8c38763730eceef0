"""Format 1 of the tile layer: its table, its fields and their fixed values."""

from __future__ import annotations

FORMAT_VERSION = 1
TABLE = "tiles"
METADATA_KEY = "TILESCRIBE"

CAPTIONED, FAILED = "captioned", "failed"  # The values of `status`.
ACCEPTED, CORRECTED, REJECTED = "accepted", "corrected", "rejected"  # The values of `review`.
UNFAMILIAR = "unfamiliar"  # The theme of a tile that is unlike anything the model learnt from.

FIELDS: dict[str, type] = {
    "tile_id": str,
    "source": str,
    "resolution_m": float,
    "row": int,
    "col": int,
    "status": str,
    "caption": str,
    "model_caption": str,
    "review": str,
    "confidence": float,
    "theme": str,
    "embedding": bytes,
}


def needs_64_bits(field: str, kind: type) -> bool:
    """Tell whether a field is a user's integer, which may be as large as an OpenStreetMap id."""
    return kind is int and field not in FIELDS
