"""Polygon overlay through shapely."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

import shapely

from ...core.geometry import Bounds, Polygon
from ...core.shapes import Shape
from ...core.toolkit import BUFFER_SEGMENTS, Region


class ShapelyRegion:
    """See `Region`."""

    def __init__(self, geometry: shapely.Geometry) -> None:
        self._geometry = _polygons_only(geometry)
        self.area = float(geometry.area)

    @classmethod
    def of(cls, shapes: Iterable[Polygon | Shape]) -> ShapelyRegion:
        """Join the polygons among `shapes`, and mend any that cross themselves."""
        mended = [_mended(part) for shape in shapes for part in Shape.of(shape).solid_parts]
        return cls(mended[0] if len(mended) == 1 else shapely.union_all(mended))

    @property
    def bounds(self) -> Bounds:
        """The rectangle around it."""
        return Bounds(*self._geometry.bounds)

    @property
    def shape(self) -> Shape | None:
        """Its polygons, if it has any."""
        return Shape.from_wkb(self._geometry.wkb)

    def within(self, other: Region | Bounds) -> Region:
        """Return the part that `other` covers."""
        return ShapelyRegion(self._geometry.intersection(_geometry_of(other)))

    def without(self, other: Region) -> Region:
        """Return the part that `other` leaves."""
        return ShapelyRegion(self._geometry.difference(_geometry_of(other)))


def buffer(shape: Shape, distance: float) -> Shape | None:
    """See `Toolkit.buffer`."""
    geometry = shapely.from_wkb(shape.wkb, on_invalid="fix")
    around = shapely.buffer(geometry, distance, quad_segs=BUFFER_SEGMENTS, cap_style="square")
    return Shape.from_wkb(around.wkb)


def _mended(polygon: Shape) -> shapely.Geometry:
    """Return the ground that lies within an odd number of a polygon's rings, as a map shows it."""
    if (geometry := shapely.from_wkb(polygon.wkb)).is_valid:
        return geometry
    rings = shapely.make_valid(shapely.from_wkb([ring.wkb for ring in polygon.filled_rings]))
    return reduce(shapely.symmetric_difference, map(_polygons_only, rings))


def _geometry_of(other: Region | Bounds) -> shapely.Geometry:
    return other._geometry if isinstance(other, ShapelyRegion) else shapely.box(*other)  # type: ignore[misc]


def _polygons_only(geometry: shapely.Geometry) -> shapely.Geometry:
    """Drop the lines and points that are left where polygons only touch."""
    if isinstance(geometry, (shapely.Polygon, shapely.MultiPolygon)):
        return geometry
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return shapely.MultiPolygon([part for part in parts if isinstance(part, shapely.Polygon)])
