"""Shares a layer's ground out among its tiles, so that each piece of it counts once."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..feedback import SILENT, Feedback
from ..layer.schema import REJECTED
from ..layer.tile_layer import TileLayer
from ..toolkit import Region, Toolkit
from .earth import square_unit_m2
from .pieces import Pieces


class Parts(NamedTuple):
    """The parts of tiles within a zone. A tile may have several."""

    positions: np.ndarray
    areas_m2: np.ndarray
    counts: np.ndarray  # What each is of a whole tile.


class Ground:
    """The ground that each tile alone stands for. Failed and blank tiles have none.

    Features come first, the smallest before the others. Then come the grids, the finest first, and
    at one resolution in the order of their rasters. Within a grid, the nearest tile has the ground.
    """

    def __init__(
        self,
        layer: TileLayer,
        toolkit: Toolkit,
        positions: np.ndarray | None = None,
        feedback: Feedback = SILENT,
    ) -> None:
        """Share it among the tiles at `positions`, or among all. Raises `StoreError`."""
        layer.check_placement()
        self._layer, self._toolkit = layer, toolkit
        is_rejected = np.array([*layer.columns["review"]], dtype=object) == REJECTED
        positions = _placed(layer, np.arange(len(layer)) if positions is None else positions)
        seen = positions[(layer.index.has_caption | is_rejected)[positions]]
        self._whole = footprints(layer, toolkit, seen)
        self._whole_sizes = np.zeros(len(layer))
        self._whole_sizes[self._whole.positions] = self._whole.sizes
        tiers: list[Pieces] = []
        for tier in filter(len, self._tiers(feedback)):
            above = [other for other in tiers if other.bounds.intersection(tier.bounds)]
            for other in above:
                tier = tier.without(other.outline)
            tiers += [tier] if tier else []
        self._own = Pieces.joined(tiers or [footprints(layer, toolkit, seen[:0])])
        centres = (self._own.boxes[:, :2] + self._own.boxes[:, 2:]) / 2
        self._unit_m2 = square_unit_m2(centres, layer, toolkit)
        if layer.settings.features:  # Part of one may lie off the imagery.
            shares = np.array(layer.columns["seen_share"], dtype=float)[self._own.positions]
            self._unit_m2 *= np.nan_to_num(shares, nan=1).clip(0, 1)

    @property
    def area_m2(self) -> float:
        """The area of it all."""
        return float(self._own.sizes @ self._unit_m2)

    def within(self, region: Region) -> Parts:
        """Return the parts that lie in `region`, which is in the layer's CRS."""
        numbers, sizes = self._own.overlay(region)
        positions, areas_m2 = self._own.positions[numbers], sizes * self._unit_m2[numbers]
        if not self._layer.settings.features:
            return Parts(positions, areas_m2, sizes / self._whole_sizes[positions])
        numbers, sizes = self._whole.overlay(region)  # Two features are two, though they overlap.
        return Parts(
            np.r_[positions, self._whole.positions[numbers]],
            np.r_[areas_m2, np.zeros(len(numbers))],
            np.r_[np.zeros(len(positions)), sizes / self._whole.sizes[numbers]],
        )

    def _tiers(self, feedback: Feedback) -> Iterator[Pieces]:
        """Yield groups of pieces that do not overlap each other, in their order of precedence."""
        whole, grids = self._whole, list(_grids(self._layer, self._whole))
        loose = np.setdiff1d(np.arange(len(whole)), np.concatenate([[], *grids]))
        yield _taken(whole, loose[np.argsort(whole.sizes[loose], kind="stable")]).disjoint(feedback)
        for numbers in grids:
            cells, rim = _nearest_ground(_taken(whole, numbers))
            yield cells
            yield rim.without(cells.outline).disjoint(feedback) if rim else rim


def footprints(layer: TileLayer, toolkit: Toolkit, positions: np.ndarray) -> Pieces:
    """Return the whole footprints of those tiles at `positions` that have any area."""
    positions = _placed(layer, positions)
    regions = np.full(len(positions), None)
    for number in np.flatnonzero(np.isin(positions, list(layer.outlines))):
        regions[number] = toolkit.region([layer.outlines[positions[number]]])
    pieces = Pieces(toolkit, positions, layer.bounds[positions], regions)
    return _taken(pieces, np.flatnonzero(pieces.sizes))


def _placed(layer: TileLayer, positions: np.ndarray) -> np.ndarray:
    placed: np.ndarray = positions[np.isfinite(layer.bounds[positions]).all(1)]
    return placed


def _taken(pieces: Pieces, numbers: np.ndarray) -> Pieces:
    arrays = pieces.positions, pieces.boxes, pieces.regions
    return Pieces(pieces.toolkit, *(array[numbers] for array in arrays))


def _grids(layer: TileLayer, tiles: Pieces) -> Iterator[np.ndarray]:
    """Yield the numbers of each grid's tiles, less any that the user drew or reshaped."""
    ranks = {source.name: rank for rank, source in enumerate(layer.settings.sources)}
    sources = np.array([ranks.get(name, np.nan) for name in layer.columns["source"]])
    resolutions, rows = (np.array([*layer.columns[key]], float) for key in ("resolution_m", "row"))
    keys = np.c_[resolutions, sources, rows][tiles.positions]
    numbers = np.flatnonzero(np.isfinite(keys).all(1) & ~tiles.regions.astype(bool))
    numbers = numbers[np.lexsort((keys[numbers, 1], keys[numbers, 0]))]
    starts = np.flatnonzero(np.diff(keys[numbers, :2], axis=0).any(1)) + 1
    for grid in filter(len, np.split(numbers, starts)):
        sides = tiles.boxes[grid, 2:] - tiles.boxes[grid, :2]
        yield grid[np.isclose(sides, np.median(sides, axis=0), 1e-6, 0).all(1)]


def _nearest_ground(grid: Pieces) -> tuple[Pieces, Pieces]:
    """Return the cell around each tile's centre, and the tiles that reach into a missing one's."""
    west, east, cols = _halfway(grid.boxes[:, 0], grid.boxes[:, 2])
    south, north, rows = _halfway(grid.boxes[:, 1], grid.boxes[:, 3])
    cells, stride = np.c_[west, south, east, north], cols.max(initial=0) + 1
    places, firsts = np.unique(rows * stride + cols, return_index=True)  # A copy has no ground.
    beyond = places[:, None] + [-1, -stride, 1, stride]
    reaches = (cells != grid.boxes)[firsts] & ~np.isin(beyond, places)
    own = Pieces(grid.toolkit, grid.positions, cells, grid.regions)
    return _taken(own, firsts), _taken(grid, firsts[reaches.any(1)])


def _halfway(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Split overlaps along one axis in the middle. Also returns each tile's row or column."""
    lows, firsts, lines = np.unique(starts, return_index=True, return_inverse=True)
    highs = ends[firsts]
    middles = (highs[:-1] + lows[1:]) / 2
    lows[1:], highs[:-1] = np.maximum(lows[1:], middles), np.minimum(highs[:-1], middles)
    return lows[lines], highs[lines], lines
