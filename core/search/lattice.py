"""Tiles that stand in rows and columns, which can all look around themselves at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..geometry import Bounds, Point
from .blocks import BLOCK

MAX_CELLS_PER_TILE = 4  # A country fills only part of its rectangle.


@dataclass(frozen=True, eq=False)
class Lattice:
    """A table with a cell for each tile. Its rows and columns may overlap, or lie apart."""

    columns: np.ndarray  # (2, columns): their wests and easts, both rising.
    rows: np.ndarray  # (2, rows): their souths and norths.
    cells: np.ndarray  # (tiles,): each one's place in the flattened table.
    unit_m: np.ndarray  # (rows, 2): the metres in a map unit.

    @classmethod
    def of(cls, bounds: np.ndarray, unit_m: Callable[[Bounds], Point]) -> Lattice | None:
        """Arrange (tiles, 4) bounds, unless they are scattered, or of several sizes."""
        if not ((across := _lines(bounds[:, ::2])) and (down := _lines(bounds[:, 1::2]))):
            return None
        (columns, column_of), (rows, row_of) = across, down
        if (size := columns.shape[1] * rows.shape[1]) > MAX_CELLS_PER_TILE * len(bounds):
            return None
        cells, taken = row_of * columns.shape[1] + column_of, np.zeros(size, dtype=bool)
        taken[cells] = True
        if taken.sum() < len(bounds):
            return None
        first_columns = taken.reshape(rows.shape[1], -1).argmax(1)
        (wests, easts), (souths, norths) = columns[:, first_columns], rows
        units_m = [unit_m(Bounds(*tile)) for tile in zip(wests, souths, easts, norths)]
        return cls(columns, rows, cells, np.array(units_m))

    def best_within(self, values: np.ndarray, reach_m: float) -> np.ndarray:
        """Return for each tile the highest of the `values` within reach, its own included."""
        (west, east), (south, north) = self.columns, self.rows
        table = np.zeros((len(south), len(west)), values.dtype)
        table.ravel()[self.cells] = values
        best, rows = np.zeros_like(table), np.arange(len(south))
        # Each row offers its values to the rows above it, and then to those below.
        for step, sources, targets in ((1, rows, rows), (-1, rows[1:], rows[:-1])):
            while len(sources):
                gaps = np.maximum(south[sources] - north[targets], south[targets] - north[sources])
                gaps_m = gaps.clip(0) * self.unit_m[sources, 1]
                spare_m = np.sqrt((reach_m**2 - gaps_m**2).clip(0)).round(3)
                reaches = np.where(gaps_m <= reach_m, spare_m / self.unit_m[sources, 0], -1)
                for sideways in np.unique(reaches[reaches >= 0]):
                    alike = reaches == sideways
                    starts = np.searchsorted(east, west - sideways)
                    stops = np.searchsorted(west, east + sideways, side="right")
                    found = range_maxima(table[sources[alike]].T.copy(), starts, stops)
                    best[targets[alike]] = np.maximum(best[targets[alike]], found.T)
                goes_on = (reaches >= 0) & (targets + step >= 0) & (targets + step < len(south))
                sources, targets = sources[goes_on], targets[goes_on] + step
        return np.asarray(best.ravel()[self.cells])


def range_maxima(values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return the maximum of each `values[start:stop]`, or 0 if it is empty, by a sparse table."""
    maxima = np.zeros((len(starts), *values.shape[1:]), dtype=values.dtype)
    lengths, width = stops - starts, 1
    while width <= lengths.max(initial=0):  # values[i] is now the maximum of `width` from i.
        fits = (width <= lengths) & (lengths < 2 * width)
        maxima[fits] = np.maximum(values[starts[fits]], values[stops[fits] - width])
        values, width = np.maximum(values[:-width], values[width:]), 2 * width
    return maxima


def _lines(spans: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the (2, lines) edges of the distinct (tiles, 2) spans, and each tile's line.

    There are none unless both edges rise from one line to the next.
    """
    blocks = np.array_split(spans, 1 + len(spans) // BLOCK)
    lows, highs = (
        np.unique(np.concatenate([np.unique(block[:, end]) for block in blocks])) for end in (0, 1)
    )
    if len(lows) != len(highs) or not (len(lows) and np.isfinite([lows, highs]).all()):
        return None
    lines = [lows.searchsorted(block[:, 0]).astype(np.int32) for block in blocks]
    if any((highs[own] != block[:, 1]).any() for own, block in zip(lines, blocks)):
        return None
    return np.array([lows, highs]), np.concatenate(lines)
