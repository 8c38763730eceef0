"""What the analyst said of tiles, kept while a run makes those tiles anew."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from ..geometry import Bounds
from ..tags import TagSet
from ..toolkit import Value
from .fingerprint import Imagery
from .record import Record
from .reviews import Verdict, carry_over
from .settings import RunSettings

SLACK = 1 / 500  # Footprints whose edges agree within this share of their width are the same.


def ground_key(label: str, bounds: Bounds) -> str:
    """Name one footprint of one image. `label` is the image's key in `earlier_images`."""
    return " ".join([label, *(f"{edge:.12g}" for edge in bounds)])


def label_of(key: str) -> str:
    """Return the image's part of a `ground_key`. In release 0.1.0 that was the tile's id."""
    return key.rsplit(" ", 4)[0]


class Annotations:
    """Verdicts and the values of the user's own fields that wait in a layer's settings.

    Each is applied when a run makes a tile on the same footprint of the same image, whatever the
    tile's id and the raster's name. Until then it stays, so no kill or other run loses it.
    """

    def __init__(self, settings: RunSettings, user_fields: Mapping[str, type]) -> None:
        self._settings, self._fields = settings, user_fields
        self._keys = list(dict.fromkeys([*settings.earlier_reviews, *settings.earlier_values]))
        bounds = np.array([*map(_edges, self._keys)]).reshape(-1, 4)
        self._order = np.argsort(bounds[:, 0])
        self._wests, self._bounds = bounds[self._order, 0], bounds[self._order]
        self._fits: dict[tuple[str, str | None], bool] = {}

    def __bool__(self) -> bool:
        return bool(self._keys)

    def keys_of(self, source: str | None, bounds: Bounds) -> list[str]:
        """Return the keys that belong to a tile of the run's raster `source`, oldest first."""
        slack = bounds.width * SLACK
        column = slice(*self._wests.searchsorted([bounds.west - slack, bounds.west + slack]))
        numbers = self._order[column][(abs(self._bounds[column] - bounds) <= slack).all(1)]
        keys = (self._keys[number] for number in sorted(numbers.tolist()))
        return [key for key in keys if self._is_image_of(label_of(key), source)]

    def applied_to(self, tile: Record, tag_set: TagSet) -> Record:
        """Return a new tile with the verdict and the values that its ground had."""
        if not self or not (keys := self.keys_of(tile.source, tile.bounds)):
            return tile
        verdict: Verdict | None = None
        values: dict[str, Value] = {}
        for key in keys:
            verdict = self._settings.earlier_reviews.get(key, verdict)
            values.update(self._settings.earlier_values.get(key, {}))
        values = {
            name: bytes.fromhex(str(value)) if self._fields[name] is bytes else value
            for name, value in values.items()
            if name in self._fields
        }
        return replace(carry_over(tile, verdict, tag_set), user_fields=values)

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


def _edges(key: str) -> np.ndarray:
    """Return the bounds in a `ground_key`. Those of a damaged one fit no tile."""
    try:
        return np.array(key.rsplit(" ", 4)[1:], dtype=float).reshape(4)
    except ValueError:
        return np.full(4, np.nan)
