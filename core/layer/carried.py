"""What the analyst said of tiles, kept while a run makes those tiles anew."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..shapes import Shape
from ..tags import TagSet
from ..toolkit import Value
from .fingerprint import Imagery
from .outlines import RECTANGLE_MOMENTS, moments_of
from .record import Record
from .reviews import Verdict, carry_over
from .settings import RunSettings
from .store import Table

SLACK = 1 / 500  # Footprints whose edges agree within this share of their width are the same,
MOMENT_SLACK = 0.005  # if their `moments_of` agree too.


def annotation_key(label: str, tile: Record, twin_mark: str = "") -> str:
    """Name one footprint of one image. `label` is the image's key in `earlier_images`."""
    key = " ".join([label, *(f"{edge:.12g}" for edge in np.nan_to_num(tile.bounds))])
    if tile.outline or twin_mark:
        key += f"|{','.join(f'{moment:.4f}' for moment in _moments(tile))}|{twin_mark}"
    return key


def twin_marks(table: Table, positions: Sequence[int]) -> dict[int, str]:
    """Mark the user's features that share a footprint, as the flats of one building do.

    They are told apart by the values that they came with, and failing that by their ids.
    """
    bounds = np.nan_to_num(table.bounds[positions])
    _, groups, counts = np.unique(bounds, axis=0, return_inverse=True, return_counts=True)
    suspects = np.compress(counts[groups.ravel()] > 1, positions).tolist()
    tiles = {position: table.record(position, ("tile_id", "checksums")) for position in suspects}
    grounds = {position: annotation_key("", tile) for position, tile in tiles.items()}
    marks = {position: ["", *_marks(tile)] for position, tile in tiles.items()}
    uses = Counter((grounds[position], mark) for position in tiles for mark in marks[position])
    return {
        position: next((mark for mark in own if uses[grounds[position], mark] == 1), own[-1])
        for position, own in marks.items()
    }


def label_of(key: str) -> str:
    """Return the image's part of an `annotation_key`. In release 0.1.0 that was the tile's id."""
    return key.rsplit(" ", 4)[0]


class Annotations:
    """Verdicts and the values of the user's own fields that wait in a layer's settings.

    Each is applied when a run makes a tile on the same footprint of the same image, whatever the
    tile's id and the raster's name. Until then it stays, so no kill or other run loses it.
    """

    def __init__(self, settings: RunSettings, user_fields: Mapping[str, type]) -> None:
        self._settings, self._fields = settings, user_fields
        self._keys = list(dict.fromkeys([*settings.earlier_reviews, *settings.earlier_values]))
        self._grounds = [*map(_Ground.of, self._keys)]
        bounds = np.array([ground.edges for ground in self._grounds]).reshape(-1, 4)
        self._order = np.argsort(bounds[:, 0])
        self._wests, self._bounds = bounds[self._order, 0], bounds[self._order]
        self._fits: dict[tuple[str, str | None], bool] = {}

    def __bool__(self) -> bool:
        return bool(self._keys)

    def waiting_for(self, tile: Record) -> list[str]:
        """Return the keys that belong to a tile of this run, oldest first."""
        bounds = np.nan_to_num(tile.bounds)
        west, slack = bounds[0], max(bounds[2:] - bounds[:2]) * SLACK
        column = slice(
            *self._wests.searchsorted([west - slack, np.nextafter(west + slack, np.inf)])
        )
        numbers = self._order[column][(abs(self._bounds[column] - bounds) <= slack).all(1)]
        keys = (self._keys[n] for n in sorted(numbers.tolist()) if self._grounds[n].fits(tile))
        return [key for key in keys if self._is_image_of(label_of(key), tile.source)]

    def applied_to(self, tile: Record, tag_set: TagSet) -> Record:
        """Return a new tile with the verdict and the values that its ground had."""
        if not self or not (keys := self.waiting_for(tile)):
            return tile
        verdict: Verdict | None = None
        values: dict[str, Value] = {}
        for key in keys:
            verdict = self._settings.earlier_reviews.get(key, verdict)
            values.update(self._settings.earlier_values.get(key, {}))
        values = {
            name: bytes.fromhex(str(value)) if value and self._fields[name] is bytes else value
            for name, value in values.items()
            if name in self._fields
        }
        return replace(
            carry_over(tile, verdict, tag_set), user_fields={**tile.user_fields, **values}
        )

    def _is_image_of(self, label: str, source: str | None) -> bool:
        if (label, source) not in self._fits:
            image = self._settings.earlier_images.get(label) or Imagery(label.rsplit("/", 3)[0])
            self._fits[label, source] = image.is_same(self._settings.source(source).imagery)
        return self._fits[label, source]


def without(settings: RunSettings, keys: Collection[str]) -> RunSettings:
    """Return the settings less some waiting annotations, and the images that only those needed."""
    reviews = {key: item for key, item in settings.earlier_reviews.items() if key not in keys}
    values = {key: item for key, item in settings.earlier_values.items() if key not in keys}
    labels = set(map(label_of, [*reviews, *values]))
    images = {label: image for label, image in settings.earlier_images.items() if label in labels}
    return replace(settings, earlier_reviews=reviews, earlier_values=values, earlier_images=images)


class _Ground(NamedTuple):
    """The footprint's part of an `annotation_key`."""

    edges: np.ndarray
    moments: np.ndarray
    twin_mark: str

    @classmethod
    def of(cls, key: str) -> _Ground:
        """Parse a key. A damaged one fits no tile."""
        edges, moments, twin_mark, *_ = f"{key[len(label_of(key)) :]}||".split("|")
        try:
            numbers = [*edges.split(), *(moments.split(",") if moments else RECTANGLE_MOMENTS)]
            bounds, shape = np.array(numbers, dtype=float).reshape(2, 4)
        except ValueError:
            bounds = shape = np.full(4, np.nan)
        return cls(bounds, shape, twin_mark)

    def fits(self, tile: Record) -> bool:
        """Tell whether a tile with these bounds has this shape, and is the right one of twins."""
        is_alike = abs(self.moments - _moments(tile)).max() <= MOMENT_SLACK
        return bool(is_alike and self.twin_mark in ("", *_marks(tile)))


def _moments(tile: Record) -> np.ndarray:
    return moments_of(Shape.of(tile.outline)) if tile.outline else np.array(RECTANGLE_MOMENTS)


def _marks(tile: Record) -> tuple[str, str]:
    values = f"{zlib.crc32((tile.checksums or b'')[4:]):08x}"
    return values, f"{values}:{tile.tile_id}"
