"""Converts between QGIS's geometry and `core`'s."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeatureRequest,
    QgsGeometry,
    QgsProject,
    QgsProviderRegistry,
    QgsRectangle,
    QgsVectorLayer,
)

from ..core.addresses import redact
from ..core.errors import CrsError, RasterError
from ..core.geometry import Area, Bounds, Polygon
from ..core.shapes import Shape
from .text import tr


def to_bounds(box: QgsRectangle) -> Bounds:
    """Convert a rectangle of QGIS's."""
    return Bounds(box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum())


def to_geometry(polygon: Polygon | Shape) -> QgsGeometry:
    """Convert a polygon or another shape of ours."""
    geometry = QgsGeometry()
    geometry.fromWkb(polygon.wkb)
    return geometry


def to_shape(geometry: QgsGeometry) -> Shape | None:
    """Convert any geometry of QGIS's, with its curves straightened and its heights dropped."""
    if geometry.isEmpty():
        return None
    flat = geometry.constGet().segmentize()
    flat.dropZValue()
    flat.dropMValue()
    return Shape.from_wkb(bytes(flat.asWkb()))


def to_area(shapes: Iterable[QgsGeometry], crs: QgsCoordinateReferenceSystem) -> Area:
    """Join the polygons among `shapes`, with any curves straightened."""
    parts = (part for shape in shapes if not shape.isEmpty() for part in _polygons(shape))
    return Area.of(parts, crs_wkt(crs))


def _polygons(shape: QgsGeometry) -> Iterator[Polygon]:
    """Yield a shape's polygons, however deep in collections they lie."""
    if shape.isMultipart():
        for part in shape.asGeometryCollection():
            yield from _polygons(part)
    elif not shape.isEmpty() and shape.constGet().dimension() == 2:
        flat = QgsGeometry(shape.constGet().segmentize())
        yield Polygon([[(point.x(), point.y()) for point in ring] for ring in flat.asPolygon()])


def area_of_file(path: str) -> Area:
    """Join the polygons in all layers of a file, as a KML has one for each folder."""
    kinds = QgsProviderRegistry.instance().providerMetadata("ogr").querySublayers(path)
    options = QgsVectorLayer.LayerOptions(False, False)
    options.skipCrsValidation = True  # QGIS might ask for a CRS in a dialog.
    layers = [QgsVectorLayer(kind.uri(), kind.name(), "ogr", options) for kind in kinds]
    if not layers or not all(layer.isValid() for layer in layers):
        message = tr("{path} cannot be read as an area. Give a vector file of polygons.")
        raise RasterError(message.format(path=redact(path)))
    request = QgsFeatureRequest().setNoAttributes()
    shapes = [
        (feature.geometry(), layer.crs())
        for layer in layers
        for feature in layer.getFeatures(request)
        if any(_polygons(feature.geometry()))
    ]
    crs = shapes[0][1] if shapes else layers[0].crs()
    moved = (shape if own == crs else reprojected(shape, own, crs) for shape, own in shapes)
    return to_area(moved, crs)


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
