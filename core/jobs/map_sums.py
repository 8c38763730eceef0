"""Sum a layer's tiles in squares, which a map can draw where the tiles are too many."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..geometry import Bounds
from ..layer.changes import CHANGED
from ..layer.tile_layer import TileLayer
from ..search.index import CUT
from ..zones.subjects import Subjects

SQUARES_ACROSS = 128  # At most, along the longer side.


class Square(NamedTuple):
    """The tiles whose centres lie in a part of the map."""

    bounds: Bounds
    tiles: int
    theme: str  # That of most of them.
    share: float  # The share that have this theme, or in a change layer that have changed.


def map_sums(layer: TileLayer) -> list[Square]:
    """Return the squares that hold any tile, as the verdicts leave them."""
    if not (is_placed := np.isfinite(layer.bounds[:, 0])).any():
        return []
    extent = Bounds.around(layer.bounds)
    tile_side = float(np.ptp(layer.bounds[is_placed.argmax(), ::2])) or 1
    across = max(extent.width, extent.height) / tile_side
    side = tile_side * max(1, math.ceil(round(across / SQUARES_ACROSS, 6)))  # Of whole tiles.
    cols, rows = (
        (abs(layer.bounds[is_placed, axis::2].mean(1) - start) // side).astype(np.int32)
        for axis, start in enumerate((extent.west, extent.north))
    )
    stride, subjects = int(cols.max()) + 1, Subjects(layer, {})
    squares = rows * stride + cols
    counts = np.bincount(squares)
    by_theme = np.array(
        [np.bincount(squares, subjects.chances(theme)[is_placed]) for theme in subjects.themes]
    )
    shown = by_theme.max(0)
    if layer.settings.before:
        is_changed = layer.chances.of_all([layer.tag_set.numbers[CHANGED]]) >= CUT
        shown = np.bincount(squares, is_changed[is_placed])

    def square(number: int) -> Square:
        west, north = extent.west + number % stride * side, extent.north - number // stride * side
        whole = Bounds(west, north - side, west + side, north)
        theme, count = subjects.themes[by_theme[:, number].argmax()].name, int(counts[number])
        return Square(
            whole.intersection(extent) or whole, count, theme, float(shown[number] / count)
        )

    return [*map(square, np.flatnonzero(counts).tolist())]
