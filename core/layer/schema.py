"""The tile layer: its table, the fields of each format, and their fixed values."""

from __future__ import annotations

FORMAT_VERSION = 2
TABLE = "tiles"
METADATA_KEY = "TILESCRIBE"

# The values of `status`. A blank tile has no row, but a user's feature always has one.
CAPTIONED, FAILED, BLANK = "captioned", "failed", "blank"
ACCEPTED, CORRECTED, REJECTED = "accepted", "corrected", "rejected"  # The values of `review`.
UNFAMILIAR = "unfamiliar"  # The theme of a tile that is unlike anything the model learnt from.

FORMAT_1_FIELDS: dict[str, type] = {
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
# These are null if the model has no tags. In a layer of format 1, such names are the user's own.
TAG_FIELDS: dict[str, type] = {
    "tags": str,
    "model_tags": str,
    "model_theme": str,
    "tag_chances": bytes,
}
FIELDS = FORMAT_1_FIELDS | TAG_FIELDS | {"model_name": str}
# What a model's look at a tile sets.
ANSWER_FIELDS = (
    "caption",
    "model_caption",
    "confidence",
    "theme",
    "embedding",
    "model_name",
    *TAG_FIELDS,
)
# Only a layer of the user's own features has these.
FEATURE_FIELDS: dict[str, type] = {
    "seen_share": float,
    "feature_wkb": bytes,
    "footprint_wkb": bytes,
    "checksums": bytes,
}


def needs_64_bits(field: str, kind: type) -> bool:
    """Tell whether a field is a user's integer, which may be as large as an OpenStreetMap id."""
    return kind is int and FIELDS.get(field) is not int
