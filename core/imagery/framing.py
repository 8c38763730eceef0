"""Frames a user's feature: the scale at which it is read, and the chips that cover it."""

from __future__ import annotations

from ..geometry import Bounds, Point


def square_around(bounds: Bounds, unit_m: Point, min_side_m: float, margin: float = 0) -> Bounds:
    """Return the square of ground that holds `bounds`, and is wider by the share `margin`."""
    side_m = max(min_side_m, extent_m(bounds, unit_m) * (1 + margin))
    (x, y), across, down = bounds.centre, side_m / unit_m[0] / 2, side_m / unit_m[1] / 2
    return Bounds(x - across, y - down, x + across, y + down)


def extent_m(bounds: Bounds, unit_m: Point) -> float:
    """Return the longer side of a rectangle, on the ground."""
    return max(bounds.width * unit_m[0], bounds.height * unit_m[1])
