"""Converts between QGIS's geometry and `core`'s."""

from __future__ import annotations

from collections.abc import Iterable

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeatureRequest,
    QgsGeometry,
    QgsProject,
    QgsRectangle,
    QgsVectorLayer,
)

from ..core.errors import CrsError
from ..core.geometry import WGS84, Area, Bounds, Polygon
from .text import tr


def to_bounds(box: QgsRectangle) -> Bounds:
    """Convert a rectangle of QGIS's."""
    return Bounds(box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum())


def to_geometry(polygon: Polygon) -> QgsGeometry:
    """Convert a polygon of ours."""
    geometry = QgsGeometry()
    geometry.fromWkb(polygon.wkb)
    return geometry


def to_area(shapes: Iterable[QgsGeometry], crs: QgsCoordinateReferenceSystem) -> Area:
    """Join the polygons among `shapes`, with any curves straightened."""
    polygons = []
    for shape in shapes:
        if not shape.isEmpty():
            flat = QgsGeometry(shape.constGet().segmentize())
            if flat.constGet().dimension() == 2 and flat.convertToMultiType():
                polygons += [
                    Polygon([[(point.x(), point.y()) for point in ring] for ring in rings])
                    for rings in flat.asMultiPolygon()
                ]
    return Area.of(polygons, crs_wkt(crs))


def area_of_layer(layer: QgsVectorLayer) -> Area:
    """Join a layer's selected polygons, or all of them if none is selected."""
    read = layer.getSelectedFeatures if layer.selectedFeatureCount() else layer.getFeatures
    features = read(QgsFeatureRequest().setNoAttributes())
    return to_area((feature.geometry() for feature in features), layer.crs())


def crs_wkt(crs: QgsCoordinateReferenceSystem) -> str:
    """Return the CRS in full, or "" where there is none."""
    return crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED) if crs.isValid() else ""


def parse_crs(text: str) -> QgsCoordinateReferenceSystem:
    """Read WKT, or a code like EPSG:4326."""
    parse = QgsCoordinateReferenceSystem.fromWkt if "[" in text else QgsCoordinateReferenceSystem
    return parse(text)


def in_degrees(crs: QgsCoordinateReferenceSystem) -> QgsCoordinateReferenceSystem:
    """Return degrees on the CRS's own datum. A shift to WGS 84 can fail for want of a grid file."""
    own = QgsCoordinateReferenceSystem(crs.geographicCrsAuthId())
    return own if own.isValid() and '"grad"' not in crs_wkt(own) else parse_crs(WGS84)


def reprojected(
    geometry: QgsGeometry,
    source: QgsCoordinateReferenceSystem,
    target: QgsCoordinateReferenceSystem,
) -> QgsGeometry:
    """Return a copy in another CRS. If either is unknown it stays put, as QGIS draws it."""
    copy = QgsGeometry(geometry)
    try:
        copy.transform(QgsCoordinateTransform(source, target, QgsProject.instance()))
    except QgsCsException as error:
        message = tr("The area has no place in the layer's CRS. Choose an area nearer the layer.")
        raise CrsError(message) from error
    return copy
