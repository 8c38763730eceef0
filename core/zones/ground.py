"""Shares a layer's ground out among its tiles, so that each piece of it counts once."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..feedback import SILENT, Feedback
from ..layer.schema import REJECTED
from ..layer.tile_layer import TileLayer
from ..search.blocks import factorize
from ..toolkit import Region, Toolkit
from .earth import square_unit_m2
from .pieces import Pieces

MEASURED_AT_ONCE = 200_000  # Tiles.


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
        is_rejected = np.fromiter((review == REJECTED for review in layer.columns["review"]), bool)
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
        centres = (
            (boxes[:, :2] + boxes[:, 2:]) / 2
            for boxes in np.array_split(self._own.boxes, 1 + len(self._own) // MEASURED_AT_ONCE)
        )
        self._unit_m2 = np.concatenate([square_unit_m2(part, layer, toolkit) for part in centres])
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
        is_loose = np.ones(len(whole), dtype=bool)
        for numbers in grids:
            is_loose[numbers] = False
        loose = np.flatnonzero(is_loose)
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
    placed: np.ndarray = positions[np.isfinite(layer.bounds).all(1)[positions]]
    return placed


def _taken(pieces: Pieces, numbers: np.ndarray) -> Pieces:
    if np.array_equal(numbers, np.arange(len(pieces))):  # As is usual, and a country's are large.
        return pieces
    arrays = pieces.positions, pieces.boxes, pieces.regions
    return Pieces(pieces.toolkit, *(array[numbers] for array in arrays))


def _grids(layer: TileLayer, tiles: Pieces) -> Iterator[np.ndarray]:
    """Yield the numbers of each grid's tiles, less any that the user drew or reshaped."""
    ranks = {source.name: rank for rank, source in enumerate(layer.settings.sources)}
    sources = _numbers(layer, "source", ranks.get)[tiles.positions]
    resolutions = _numbers(layer, "resolution_m")[tiles.positions]
    is_known = np.isfinite(sources + resolutions + _numbers(layer, "row")[tiles.positions])
    numbers = np.flatnonzero(is_known & ~tiles.regions.astype(bool))
    numbers = numbers[np.lexsort((sources[numbers], resolutions[numbers]))]
    differs = (np.diff(sources[numbers]) != 0) | (np.diff(resolutions[numbers]) != 0)
    for grid in filter(len, np.split(numbers, np.flatnonzero(differs) + 1)):
        sides = (tiles.boxes[grid, axis + 2] - tiles.boxes[grid, axis] for axis in (0, 1))
        yield grid[np.all([np.isclose(side, np.median(side), 1e-6, 0) for side in sides], axis=0)]


def _numbers(
    layer: TileLayer, field: str, convert: Callable[[Any], float | None] = lambda value: value
) -> np.ndarray:
    """Return a field of few distinct values as numbers, with NaN for none."""
    codes, values = factorize(layer.columns[field])
    return np.asarray(np.array([*map(convert, values)], dtype=np.float32)[codes])


def _nearest_ground(grid: Pieces) -> tuple[Pieces, Pieces]:
    """Return the cell around each tile's centre, and the tiles that reach into a missing one's."""
    cells = np.empty_like(grid.boxes)
    cols, rows = (_halfway(grid.boxes[:, axis::2], cells[:, axis::2]) for axis in (0, 1))
    stride = cols.max(initial=0) + 1
    places, firsts = np.unique(rows * stride + cols, return_index=True)  # A copy has no ground.
    reaches = np.zeros(len(places), dtype=bool)
    for is_cut, step in zip((cells != grid.boxes).T, (-1, -stride, 1, stride)):
        cut = np.flatnonzero(is_cut[firsts])
        reaches[cut] |= (
            places.take(places.searchsorted(places[cut] + step), mode="clip") != places[cut] + step
        )
    own = Pieces(grid.toolkit, grid.positions, cells, grid.regions)
    return _taken(own, np.sort(firsts)), _taken(grid, firsts[reaches])


def _halfway(spans: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Copy (tiles, 2) spans along one axis into `cells`, with overlaps split in the middle.

    Returns each tile's row or column.
    """
    lows, firsts = np.unique(spans[:, 0], return_index=True)
    lines, highs = lows.searchsorted(spans[:, 0]), spans[firsts, 1]
    middles = (highs[:-1] + lows[1:]) / 2
    lows[1:], highs[:-1] = np.maximum(lows[1:], middles), np.minimum(highs[:-1], middles)
    cells[:, 0], cells[:, 1] = lows[lines], highs[lines]
    return np.asarray(lines)
