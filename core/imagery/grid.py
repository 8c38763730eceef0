"""The grid of tiles over a raster. It is arithmetic only, so its size costs no memory."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from ..geometry import Area, Bounds, Point

SNAP = 0.02  # A resolution this near the raster's own takes its pixels unchanged.
SLIVER_PX = 8  # A margin of no more chip pixels than this makes no tile.


@dataclass(frozen=True)
class Tile:
    """One cell of the grid, in the raster's own CRS."""

    row: int
    col: int
    bounds: Bounds
    shape: tuple[int, int]  # Rows and columns of raster pixels.


@dataclass(frozen=True)
class Axis:
    """Tiles along one side of the raster, in its pixels. As a sequence, where each starts.

    The last tile moves inwards to end at the raster's edge, so that it is whole and unstretched.
    """

    length: int
    size: int
    stride: int
    sliver: float

    def __len__(self) -> int:
        return 1 + max(0, math.ceil((self.length - self.size - self.sliver) / self.stride))

    def __getitem__(self, index: int) -> int:
        if not 0 <= index < len(self):
            raise IndexError(index)
        return min(index * self.stride, max(0, self.length - self.size))

    @property
    def covered(self) -> int:
        """The pixels in each tile: fewer than `size` only in a raster smaller than a tile."""
        return min(self.size, self.length)

    def overlapping(self, start: float, stop: float) -> range:
        """Return the tiles that share more than an edge with the pixels from `start` to `stop`."""
        starts: Sequence[int] = self  # type: ignore[assignment]
        margin = 1e-3  # Forgives rounding in a boundary that runs along a tile's edge.
        return range(
            bisect_right(starts, start - self.covered + margin), bisect_left(starts, stop - margin)
        )


@dataclass(frozen=True)
class Grid:
    """Tiles that are square on the ground, counted from the raster's north-west corner."""

    origin: Point
    pixel: Point  # The width and height of a raster pixel, in map units.
    rows: Axis
    cols: Axis
    resolution_m: float
    area: Area | None = None

    @classmethod
    def over(
        cls,
        bounds: Bounds,
        pixel: Point,
        pixel_m: Point,
        *,
        resolution_m: float,
        chip_px: int,
        overlap: float = 0.0,
        area: Area | None = None,
    ) -> Grid:
        """Lay tiles of `chip_px` by `resolution_m` metres over whole pixels of a raster."""

        def axis(length: float, metres: float) -> Axis:
            scale = resolution_m / metres
            size = chip_px if abs(scale - 1) <= SNAP else max(1, round(chip_px * scale))
            stride = max(1, round(size * (1 - overlap)))
            return Axis(round(length), size, stride, SLIVER_PX * size / chip_px)

        cols = axis(bounds.width / pixel[0], pixel_m[0])
        rows = axis(bounds.height / pixel[1], pixel_m[1])
        if rows.size == cols.size == chip_px:
            resolution_m = math.sqrt(pixel_m[0] * pixel_m[1])
        origin = bounds.west, bounds.north
        return cls(origin, pixel, rows, cols, float(f"{resolution_m:.4g}"), area)

    def tile(self, row: int, col: int) -> Tile:
        """Return the tile at a row and column."""
        return self._tile_at(row, col, self.rows[row], self.cols[col])

    def centred_on(self, point: Point) -> Tile:
        """Return a tile off the grid, as nearly around `point` as the raster's edges allow."""
        (x, y), (width, height) = self.origin, self.pixel
        offsets = (self.rows, (y - point[1]) / height), (self.cols, (point[0] - x) / width)
        top, left = (
            min(max(0, round(offset - axis.covered / 2)), axis.length - axis.covered)
            for axis, offset in offsets
        )
        return self._tile_at(-1, -1, top, left)

    def sample(self, count: int) -> list[Tile]:
        """Return up to `count` tiles, in an order that spreads even the first few over the grid."""
        runs = list(islice(self._runs(), 100_000))
        tiles = []
        for number in range(count if runs else 0):  # The steps are the R2 low-discrepancy sequence.
            row, cols = runs[int((0.5 + number * 0.755) % 1 * len(runs))]
            tiles.append(self.tile(row, cols[int((0.5 + number * 0.570) % 1 * len(cols))]))
        return list(dict.fromkeys(tiles))

    def _tile_at(self, row: int, col: int, top: int, left: int) -> Tile:
        (x, y), (width, height) = self.origin, self.pixel
        right, bottom = left + self.cols.covered, top + self.rows.covered
        bounds = Bounds(x + left * width, y - bottom * height, x + right * width, y - top * height)
        return Tile(row, col, bounds, (self.rows.covered, self.cols.covered))

    def __iter__(self) -> Iterator[Tile]:
        return (self.tile(row, col) for row, cols in self._runs() for col in cols)

    def count(self, limit: float = math.inf) -> int:
        """Count the tiles. Counting within an area stops once it passes `limit`."""
        if self.area is None:
            return len(self.rows) * len(self.cols)
        total = 0
        for _, cols in self._runs():
            total += len(cols)
            if total > limit:
                break
        return total

    def _runs(self) -> Iterator[tuple[int, range]]:
        """Yield the tiles in the area, as runs of columns in reading order."""
        if self.area is None:
            yield from ((row, range(len(self.cols))) for row in range(len(self.rows)))
            return
        if not self.area.edges.size:
            return
        (x, y), (width, height), around = self.origin, self.pixel, self.area.bounds
        for row in self.rows.overlapping((y - around.north) / height, (y - around.south) / height):
            band, done = self.tile(row, 0).bounds, 0
            for west, east in sorted(self.area.spans(band.south, band.north)):
                cols = self.cols.overlapping((west - x) / width, (east - x) / width)
                if cols := range(max(done, cols.start), cols.stop):
                    yield row, cols
                    done = cols.stop
