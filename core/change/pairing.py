"""Finds the tiles of one date that lie on the ground of a tile of the other."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..toolkit import Toolkit

TWIN_SHARE = 0.8  # Two tiles that share so much of their joint ground show the same place.
SLIVER_SHARE = 0.1  # Less of the smaller tile than this says nothing about the other.
SAME_SCALE = 2  # The ratio of two tiles' areas up to which they count as one size.
PROJECTED_AT_ONCE = 10_000
_STEPS = (np.arange(16) + 0.5) / 16


class Counterparts(NamedTuple):
    """The other date's tiles on one tile's ground."""

    positions: np.ndarray  # The one that shares most comes first.
    cover: float  # The share of the tile that the other date has.
    is_twin: bool


class TileFinder:
    """Looks rectangles up by place."""

    def __init__(self, bounds: np.ndarray, wanted: np.ndarray) -> None:
        """Take (tiles, 4) bounds, and flags on those that may be found."""
        positions = np.flatnonzero(wanted & (_areas(bounds) > 0)).astype(np.int32)
        self.positions = positions[np.argsort(bounds[positions, 1], kind="stable")]
        self._bounds, self._souths = bounds, bounds[self.positions, 1]
        self._tallest = (bounds[self.positions, 3] - self._souths).max(initial=0)

    def counterparts(self, tile: np.ndarray) -> Counterparts:
        """Return a tile's twin, or else the tiles on it whose size is nearest to its own."""
        band = self.positions[slice(*self._souths.searchsorted([tile[1] - self._tallest, tile[3]]))]
        west, _, east, north = self._bounds.take(band, axis=0).T
        found = band[(west < tile[2]) & (east > tile[0]) & (north > tile[1])]
        if not len(found):
            return Counterparts(found, 0, False)
        if len(found) == 1 and (self._bounds[found[0]] == tile).all():  # Both dates have one grid.
            return Counterparts(found, 1, True)
        others, area = self._bounds[found], _areas(tile)
        shared = _areas(np.c_[others[:, :2].clip(tile[:2]), others[:, 2:].clip(None, tile[2:])])
        likeness = shared / (area + _areas(others) - shared)
        if likeness.max() >= TWIN_SHARE:
            return Counterparts(found[[likeness.argmax()]], 1, True)
        misfit = abs(np.log(_areas(others) / area))
        weights = shared / np.minimum(area, _areas(others))
        telling = weights >= min(SLIVER_SHARE, weights.max())
        telling &= misfit <= misfit[telling].min() + np.log(SAME_SCALE)
        order = np.argsort(-shared[telling], kind="stable")
        return Counterparts(found[telling][order], _cover(tile, others), False)


def projected(bounds: np.ndarray, crss: tuple[str, str] | None, toolkit: Toolkit) -> np.ndarray:
    """Return tiles' bounds in another CRS, each about its own centre and no larger than it was."""
    if crss is None:
        return bounds
    moved, placed = np.full(bounds.shape, np.nan), np.flatnonzero(np.isfinite(bounds).all(1))
    for start in range(0, len(placed), PROJECTED_AT_ONCE):
        part = placed[start : start + PROJECTED_AT_ONCE]
        corners = bounds[part][:, [0, 1, 2, 1, 0, 3]].reshape(-1, 2).tolist()
        first, right, above = np.reshape(toolkit.reproject(corners, *crss), (-1, 3, 2)).swapaxes(
            0, 1
        )
        centres, halves = (right + above) / 2, np.hypot(right - first, above - first) / 2
        moved[part] = np.c_[centres - halves, centres + halves]
    return moved


def neighbourhoods(bounds: np.ndarray, positions: np.ndarray, most: int) -> Iterator[np.ndarray]:
    """Halve some tiles by place, north and west first, until no part has more than `most`."""
    if len(positions) <= most:
        yield np.sort(positions)
        return
    places = bounds[positions, :2] * (1, -1)
    order = np.argsort(places[:, np.ptp(places, axis=0).argmax()], kind="stable")
    for half in np.array_split(positions[order], 2):
        yield from neighbourhoods(bounds, half, most)


def _areas(bounds: np.ndarray) -> np.ndarray:
    return np.asarray((bounds[..., 2] - bounds[..., 0]) * (bounds[..., 3] - bounds[..., 1]))


def _cover(tile: np.ndarray, others: np.ndarray) -> float:
    """Return the share of a lattice over `tile` that lies in any of the `others`."""
    points = tile[:2, None] + np.outer(tile[2:] - tile[:2], _STEPS)
    within = (others[:, :2, None] <= points) & (points <= others[:, 2:, None])
    return float((within[:, 0].T @ within[:, 1]).mean())
