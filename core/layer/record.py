"""One tile, as it travels from captioning to the store, and from there to search and export."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter

from ..geometry import Bounds, Polygon
from ..shapes import Shape
from ..toolkit import Feature, Value
from .schema import FEATURE_FIELDS, FIELDS

_STORED = (*FIELDS, *FEATURE_FIELDS)
_stored_values = attrgetter(*_STORED)


@dataclass(frozen=True)
class Record:
    """A feature of a tile layer. Any field may be null, since users can draw and edit tiles."""

    bounds: Bounds  # In the layer's CRS. NaN where it has no geometry.
    tile_id: str | None = None
    source: str | None = None
    resolution_m: float | None = None
    row: int | None = None
    col: int | None = None
    status: str | None = None
    caption: str | None = None
    model_caption: str | None = None
    review: str | None = None
    confidence: float | None = None
    theme: str | None = None
    embedding: bytes | None = field(default=None, repr=False)
    tags: str | None = None
    model_tags: str | None = None
    model_theme: str | None = None
    tag_chances: bytes | None = field(default=None, repr=False)  # The model's, whatever the review.
    model_name: str | None = None  # The model that gave these answers.
    fid: int = 0  # The feature's id, which counts from 1 once it is stored.
    outline: Polygon | Shape | None = None  # Only where the tile does not fill its bounds.
    user_fields: Mapping[str, Value] = field(default_factory=dict)  # Those that the user added.
    # The rest are only for the user's own features.
    seen_share: float | None = None  # The part of the footprint that the model saw.
    feature_wkb: bytes | None = field(default=None, repr=False)  # A point's or a line's geometry.
    footprint_wkb: bytes | None = field(default=None, repr=False)  # See `with_footprints`.
    checksums: bytes | None = field(default=None, repr=False)  # See `checksums_of`.

    @property
    def footprint(self) -> Polygon | Shape:
        """The ground that the tile covers, in the layer's CRS. Several parts make a `Shape`."""
        return self.outline or self.bounds.polygon

    @property
    def geometry(self) -> Polygon | Shape | None:
        """The footprint, or None where it has none."""
        return None if math.isnan(self.bounds.west) else self.footprint

    @property
    def plain_user_fields(self) -> dict[str, str | float]:
        """The user's values that can be written as text: all but nulls and bytes."""
        values = self.user_fields.items()
        return {name: value for name, value in values if isinstance(value, (str, int, float))}

    @property
    def feature(self) -> Feature:
        """The footprint and the fields that are not null, ready to be written."""
        values = chain(zip(_STORED, _stored_values(self)), self.user_fields.items())
        given = {name: value for name, value in values if value is not None}
        return Feature(self.geometry, given)
