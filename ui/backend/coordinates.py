"""Between QGIS's geometry and `core`'s."""

from __future__ import annotations

from collections.abc import Iterable

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsGeometry,
    QgsProject,
    QgsRectangle,
)

from ...core.errors import RasterError
from ...core.geometry import Area, Bounds
from ..text import tr

WGS84 = "EPSG:4326"


def to_bounds(box: QgsRectangle) -> Bounds:
    """The same rectangle."""
    return Bounds(box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum())


def to_geometry(bounds: Bounds) -> QgsGeometry:
    """The rectangle as a polygon."""
    return QgsGeometry.fromRect(QgsRectangle(*bounds))


def crs_wkt(crs: QgsCoordinateReferenceSystem) -> str:
    """The CRS in full, or "" where there is none."""
    return crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED) if crs.isValid() else ""


def in_degrees(crs: QgsCoordinateReferenceSystem) -> QgsCoordinateReferenceSystem:
    """Degrees on the CRS's own datum. A shift to WGS 84 can fail for want of a grid file."""
    own = QgsCoordinateReferenceSystem(crs.geographicCrsAuthId())
    return (
        own
        if own.isValid() and '"grad"' not in crs_wkt(own)
        else QgsCoordinateReferenceSystem(WGS84)
    )


def moved(
    geometry: QgsGeometry,
    source: QgsCoordinateReferenceSystem,
    target: QgsCoordinateReferenceSystem,
) -> QgsGeometry:
    """A copy in another CRS. Where either is unknown, QGIS draws it unmoved, and so it stays."""
    copy = QgsGeometry(geometry)
    try:
        copy.transform(QgsCoordinateTransform(source, target, QgsProject.instance()))
    except QgsCsException as error:
        message = tr("The area has no place in the layer's CRS. Choose an area nearer the layer.")
        raise RasterError(message) from error
    return copy


def to_area(
    shapes: Iterable[QgsGeometry],
    source: QgsCoordinateReferenceSystem,
    target: QgsCoordinateReferenceSystem,
) -> Area:
    """The polygons among `shapes`, in the CRS `target`."""
    polygons = []
    for shape in shapes:
        if not shape.isEmpty():
            flat = moved(QgsGeometry(shape.constGet().segmentize()), source, target)
            if flat.constGet().dimension() == 2 and flat.convertToMultiType():
                polygons += flat.asMultiPolygon()
    return Area.of([[[(p.x(), p.y()) for p in ring] for ring in rings] for rings in polygons])
