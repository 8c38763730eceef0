"""Frames a user's feature: the scale at which it is read, and the chips that cover it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..geometry import Area, Bounds, Point, Span
from ..shapes import POLYGON, Shape
from .stencil import Stencil

MAX_ZOOM = 2  # To fill one chip, a feature is enlarged or shrunk by up to so much.
MAX_OVERVIEW_SHRINK = 4  # Up to so much, one that takes several chips is also shown whole.
USUAL_MAX_CHIPS = 64  # A larger feature is read more coarsely, as far as the model allows.
_ROUNDING = 1e-3  # Of a chip's side.


class Frame(NamedTuple):
    """One chip of a feature."""

    bounds: Bounds
    cell: Bounds  # The part of it that no other frame of the feature stands for.
    stencil: Stencil
    resolution_m: float

    @property
    def is_whole(self) -> bool:
        """Whether its cell holds all the polygons of its stencil."""
        return np.allclose(
            self.stencil.bounds, self.cell, rtol=0, atol=self.bounds.width * _ROUNDING
        )


@dataclass(frozen=True)
class Scale:
    """The resolutions at which a raster's features may be read."""

    unit_m: Point  # Ground metres in a map unit, along x and along y.
    chip_px: int
    usual_m: float  # That of a grid over the raster.
    suited_m: Span  # The model's range.
    is_fixed: bool  # Whether the user has set `usual_m`.

    @property
    def finest_m(self) -> float:
        """The resolution of a small feature. Beyond the model's range, a house looks a shop."""
        if self.is_fixed:
            return self.usual_m
        return max(self.usual_m / MAX_ZOOM, min(self.usual_m, self.suited_m[0]))

    def resolution_for(self, footprint: Shape, within: Bounds) -> float:
        """Return the metres in a chip's pixel that suit the part of a feature `within` imagery."""
        if self.is_fixed:
            return self.usual_m
        boxes = [_clipped(Shape(POLYGON, [part]).bounds, within) for part in footprint.parts]
        largest = max(boxes, key=lambda box: extent_m(box, self.unit_m))
        coarsest_m = max(self.usual_m, self.suited_m[1])
        for box in (_clipped(footprint.bounds, within), largest):
            fitting_m = extent_m(box, self.unit_m) / self.chip_px
            if fitting_m <= min(MAX_ZOOM * self.usual_m, coarsest_m):
                return _rounded_up(max(fitting_m, self.finest_m))
        size = min(Stencil.of(footprint).area, sum(box.width * box.height for box in boxes))
        sparing_m = math.sqrt(size * math.prod(self.unit_m) / USUAL_MAX_CHIPS) / self.chip_px
        return min(_rounded_up(sparing_m), coarsest_m) if sparing_m > self.usual_m else self.usual_m

    def frames(self, footprint: Shape, resolution_m: float, within: Bounds) -> Iterator[Frame]:
        """Cover the part of a feature `within` imagery: with one chip, or else part by part."""
        side_m = resolution_m * self.chip_px
        width, height = side_m / self.unit_m[0], side_m / self.unit_m[1]
        is_small = extent_m(footprint.bounds, self.unit_m) <= side_m * (1 + _ROUNDING)
        for parts in [footprint.parts] if is_small else ([part] for part in footprint.parts):
            shape = Shape(POLYGON, parts)
            if box := shape.bounds if is_small else shape.bounds.intersection(within):
                stencil = Stencil.of(shape)
                for bounds, cell in _lattice(stencil, box, width, height):
                    yield Frame(bounds, cell, stencil, resolution_m)

    def overview(self, footprint: Shape, resolution_m: float) -> list[Frame]:
        """Return a frame of all of a feature, if one at `resolution_m` is a little too small.

        Its parts show a pool, and only the whole shows a stadium.
        """
        fitting_m = _rounded_up(extent_m(footprint.bounds, self.unit_m) / self.chip_px)
        limit_m = min(MAX_OVERVIEW_SHRINK * self.usual_m, self.suited_m[1])
        if self.is_fixed or not resolution_m < fitting_m <= limit_m or len(footprint.parts) > 1:
            return []
        return list(self.frames(footprint, fitting_m, footprint.bounds))


def square_around(bounds: Bounds, unit_m: Point, min_side_m: float, margin: float = 0) -> Bounds:
    """Return the square of ground that holds `bounds`, and is wider by the share `margin`."""
    side_m = max(min_side_m, extent_m(bounds, unit_m) * (1 + margin))
    (x, y), across, down = bounds.centre, side_m / unit_m[0] / 2, side_m / unit_m[1] / 2
    return Bounds(x - across, y - down, x + across, y + down)


def extent_m(bounds: Bounds, unit_m: Point) -> float:
    """Return the longer side of a rectangle, on the ground."""
    return max(bounds.width * unit_m[0], bounds.height * unit_m[1])


class _Steps(NamedTuple):
    """Equal cells along one axis, each in a chip. The outer chips end where the cells do."""

    start: float
    length: float
    chip_length: float

    @property
    def cells(self) -> int:
        return max(1, math.ceil(self.length / self.chip_length - _ROUNDING))

    def cell(self, number: int) -> tuple[float, float]:
        size = self.length / self.cells
        return self.start + number * size, self.start + (number + 1) * size

    def chip(self, number: int) -> tuple[float, float]:
        share = number / (self.cells - 1) if self.cells > 1 else 0.5
        start = self.start + share * (self.length - self.chip_length)
        return start, start + self.chip_length

    def meeting(self, start: float, stop: float) -> range:
        first, last = ((at - self.start) / self.length * self.cells for at in (start, stop))
        return range(max(0, math.floor(first)), min(self.cells, math.ceil(last)))


def _lattice(
    stencil: Stencil, box: Bounds, width: float, height: float
) -> Iterator[tuple[Bounds, Bounds]]:
    """Yield a chip for each cell of `box` that the polygons touch, and that cell."""
    cols, rows = _Steps(box.west, box.width, width), _Steps(box.south, box.height, height)
    area = Area(stencil.edges, np.zeros(len(stencil.edges)))
    for row in reversed(range(rows.cells)):
        (south, north), (bottom, top) = rows.chip(row), rows.cell(row)
        spans = area.spans(bottom, top) if rows.cells * cols.cells > 1 else [box[::2]]
        for col in sorted({col for span in spans for col in cols.meeting(*span)}):
            (west, east), (left, right) = cols.chip(col), cols.cell(col)
            yield Bounds(west, south, east, north), Bounds(left, bottom, right, top)


def _clipped(bounds: Bounds, within: Bounds) -> Bounds:
    return bounds.intersection(within) or Bounds(0, 0, 0, 0)


def _rounded_up(metres: float) -> float:
    """Keep three digits, without making a chip too small for what was to fit in it."""
    step = 10.0 ** (math.floor(math.log10(metres)) - 2)
    return float(f"{math.ceil(metres / step - 1e-3) * step:.3g}")
