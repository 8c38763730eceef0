"""The fields that go with tiles when they leave their layer, in a file or as map features."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from itertools import chain, count

import numpy as np

from ..shapes import POLYGON
from ..toolkit import Feature, geometry_types_of
from .store import stored_shape
from .tile_layer import TileLayer


class Attributes:
    """TileScribe's fields, the score if there is one, and then the user's own."""

    def __init__(
        self,
        layer: TileLayer,
        *,
        scored: bool,
        binary: bool = False,
        reserved: Collection[str] = (),
    ) -> None:
        """Choose the fields. Only with `binary` do they include the embedding and other bytes.

        A user's field is renamed if its name is ours, or one of those `reserved` by the format.
        """

        def kept(fields: Mapping[str, type]) -> dict[str, type]:
            return {name: kind for name, kind in fields.items() if binary or kind is not bytes}

        own = kept(layer.settings.fields)
        self.fields = own | ({"score": float} if scored else {})
        self.renamed: dict[str, str] = {}  # The new names of the user's fields that needed one.
        self._layer, self._scored = layer, scored
        self._own_columns = {name: layer.columns[name] for name in own}
        self._user_columns = {}
        for name, kind in kept(layer.user_fields).items():
            new_name = unique_name(name, [*self.fields, *reserved])
            self.fields[new_name], self._user_columns[new_name] = kind, layer.columns[name]
            if new_name != name:
                self.renamed[name] = new_name

    def feature(self, position: int, score: float | None) -> Feature:
        """Return the footprint of one of the layer's tiles, and a value for each of `fields`."""
        values = {name: column[position] for name, column in self._own_columns.items()}
        if self._scored:
            values["score"] = score
        for name, column in self._user_columns.items():
            values[name] = column[position]
        return Feature(self._layer.footprint(position), values)

    def exported(self, position: int, score: float | None) -> Feature:
        """Return `feature` with the geometry that the user gave: a point, a line, or none."""
        footprint, values = self.feature(position, score)
        if footprint is None or math.isnan(self._layer.bounds[position, 0]):
            return Feature(None, values)
        has_own = self._layer.settings.features
        if not (has_own and (own := stored_shape(self._layer.columns["feature_wkb"][position]))):
            return Feature(footprint, values)
        if "footprint_wkb" in self._own_columns:
            values = {**values, "footprint_wkb": footprint.wkb}
        return Feature(own, values)

    def geometry_types(self, positions: np.ndarray) -> set[str]:
        """Return the types that `exported` gives these tiles, without reading the rectangles."""
        layer = self._layer
        shaped = (
            positions if layer.settings.features else np.intersect1d(positions, [*layer.outlines])
        )
        types = geometry_types_of(self.exported(int(position), None) for position in shaped)
        return types | {POLYGON} if len(shaped) < len(positions) else types


def unique_name(name: str, taken: Iterable[str], max_bytes: int = 255) -> str:
    """Return `name`, shortened to fit and numbered if it is `taken` in any letter case."""
    taken = {other.casefold() for other in taken}
    candidates = (
        cut_to_bytes(name, max_bytes - len(suffix)) + suffix
        for suffix in chain([""], (f"_{number}" for number in count(2)))
    )
    return next(candidate for candidate in candidates if candidate.casefold() not in taken)


def cut_to_bytes(text: str, max_bytes: int) -> str:
    """Shorten `text` to fit in so many bytes of UTF-8, without splitting a character."""
    return text.encode()[:max_bytes].decode(errors="ignore")
