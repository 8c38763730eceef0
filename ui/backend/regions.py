"""Polygon overlay through QGIS's geometry."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from qgis.core import Qgis, QgsGeometry, QgsRectangle, QgsWkbTypes

from ...core.errors import StoreError
from ...core.geometry import Bounds, Polygon
from ...core.shapes import Shape
from ...core.toolkit import BUFFER_SEGMENTS, Region
from ..coordinates import to_bounds, to_geometry, to_shape
from ..text import tr

_POLYGONS = QgsWkbTypes.GeometryType.PolygonGeometry


class QgisRegion:
    """See `Region`."""

    def __init__(self, geometry: QgsGeometry) -> None:
        if geometry.isNull() and geometry.lastError():  # It would pass for empty.
            message = tr("Some polygons cannot be overlaid ({cause}). Run Fix Geometries on them.")
            raise StoreError(message.format(cause=geometry.lastError()))
        self._geometry = _polygons_only(geometry)
        self.area = max(0.0, self._geometry.area())

    @classmethod
    def of(cls, shapes: Iterable[Polygon | Shape]) -> QgisRegion:
        """Join the polygons among `shapes`, and mend any that cross themselves."""
        mended = (_mended(part) for shape in shapes for part in Shape.of(shape).solid_parts)
        parts = [part for part in mended if not part.isEmpty()] or [QgsGeometry()]
        return cls(parts[0] if len(parts) == 1 else QgsGeometry.unaryUnion(parts))

    @property
    def bounds(self) -> Bounds:
        """The rectangle around it."""
        return to_bounds(self._geometry.boundingBox())

    @property
    def shape(self) -> Shape | None:
        """Its polygons, if it has any."""
        return to_shape(self._geometry)

    def within(self, other: Region | Bounds) -> Region:
        """Return the part that `other` covers."""
        if self._geometry.isEmpty() or (geometry := _geometry_of(other)).isEmpty():
            return QgisRegion(QgsGeometry())
        return QgisRegion(self._geometry.intersection(geometry))

    def without(self, other: Region) -> Region:
        """Return the part that `other` leaves."""
        if self._geometry.isEmpty() or (geometry := _geometry_of(other)).isEmpty():
            return self
        return QgisRegion(self._geometry.difference(geometry))


def buffer(shape: Shape, distance: float) -> Shape | None:
    """See `Toolkit.buffer`."""
    styles = Qgis.EndCapStyle.Square, Qgis.JoinStyle.Round
    return to_shape(to_geometry(shape).buffer(distance, BUFFER_SEGMENTS, *styles, 2))


def _mended(polygon: Shape) -> QgsGeometry:
    """Return the ground that lies within an odd number of a polygon's rings, as a map shows it."""
    if (geometry := to_geometry(polygon)).isGeosValid():
        return geometry
    rings = (_polygons_only(to_geometry(ring).makeValid()) for ring in polygon.filled_rings)
    return reduce(
        QgsGeometry.symDifference, [r for r in rings if not r.isEmpty()] or [QgsGeometry()]
    )


def _geometry_of(other: Region | Bounds) -> QgsGeometry:
    is_region = isinstance(other, QgisRegion)
    return other._geometry if is_region else QgsGeometry.fromRect(QgsRectangle(*other))  # type: ignore[union-attr, misc]


def _polygons_only(geometry: QgsGeometry) -> QgsGeometry:
    """Drop the lines and points that are left where polygons only touch."""
    if geometry.type() == _POLYGONS or geometry.convertGeometryCollectionToSubclass(_POLYGONS):
        return geometry
    return QgsGeometry()
