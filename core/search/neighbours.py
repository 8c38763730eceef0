"""Looks around each tile, within a distance on the ground."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..geometry import Bounds, Point
from .lattice import Lattice, range_maxima

SLACK_M = 0.01  # Tiles that touch may lie a rounding error apart.


class Neighbours:
    """Measures between the edges of tiles' bounds, so tiles that touch are 0 m apart."""

    def __init__(self, bounds: Callable[[], np.ndarray], unit_m: Callable[[Bounds], Point]) -> None:
        """Take what gives the (tiles, 4) bounds, and the metres in a map unit at a place."""
        self._bounds, self._unit_m = bounds, unit_m

    def best_within(self, values: np.ndarray, distance_m: float) -> np.ndarray:
        """Return for each tile the highest of the `values` within reach, its own included."""
        search = self.lattice.best_within if self.lattice else self._best_among_scattered
        return search(values, distance_m + SLACK_M)

    @cached_property
    def lattice(self) -> Lattice | None:
        """The tiles as a table, if they make one."""
        return Lattice.of(self._bounds(), self._unit_m)

    def _best_among_scattered(self, values: np.ndarray, reach_m: float) -> np.ndarray:
        """Take a row of tiles at a time, of which each other tile can reach one stretch."""
        west, south, east, north = (bounds := self._bounds()).T
        placed = np.flatnonzero(np.isfinite(bounds).all(1))
        by_south = placed[np.argsort(south[placed], kind="stable")]
        souths, tallest = south[by_south], (north - south)[placed].max(initial=0)
        best = values.copy()
        for row in _rows(bounds, placed[values[placed] > 0]):
            _, low, _, high = first = Bounds(*bounds[row[0]].tolist())
            unit_x, unit_y = self._unit_m(first)
            limits = low - reach_m / unit_y - tallest, high + reach_m / unit_y
            others = by_south[slice(*np.searchsorted(souths, limits))]
            gap_m = np.maximum(low - north[others], south[others] - high).clip(0) * unit_y
            others, gap_m = others[gap_m <= reach_m], gap_m[gap_m <= reach_m]
            sideways = np.sqrt(reach_m**2 - gap_m**2) / unit_x
            starts = np.searchsorted(east[row], west[others] - sideways)
            stops = np.searchsorted(west[row], east[others] + sideways, side="right")
            best[others] = np.maximum(best[others], range_maxima(values[row], starts, stops))
        return best


def _rows(bounds: np.ndarray, positions: np.ndarray) -> list[np.ndarray]:
    """Group tiles of one south and north into rows in which both other edges rise."""
    west, south, _, north = bounds[positions].T
    positions = positions[np.lexsort((west, north, south))]
    steps = np.diff(bounds[positions], axis=0)
    breaks = np.flatnonzero(steps[:, 1::2].any(1) | (steps[:, 2] < 0)) + 1
    return np.split(positions, breaks) if len(positions) else []
