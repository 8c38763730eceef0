"""The Toolkit for QGIS: its own transforms, its OGR and Qt's image writers."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from osgeo import gdal, osr
from qgis.core import (
    QgsCoordinateTransform,
    QgsCsException,
    QgsProject,
)
from qgis.PyQt.QtCore import QBuffer, QIODevice

from ...api.parquet import write_geoparquet
from ...core.errors import CrsError
from ...core.geometry import Bounds, Point, Polygon
from ...core.layer.store import cannot_create
from ...core.shapes import Shape
from ...core.toolkit import (
    JPEG_QUALITY,
    Embeddings,
    Feature,
    ImageFormat,
    Region,
    VectorFile,
    Vectors,
)
from ..coordinates import parse_crs
from ..text import tr
from ..widgets import to_image
from . import regions, vectors
from .store import write_vectors


class QgisToolkit:
    """See `Toolkit`. Make it in the main thread; after that it never touches the project."""

    def __init__(self) -> None:
        self._context = QgsProject.instance().transformContext()

    def reproject(self, points: Sequence[Point], from_crs: str, to_crs: str) -> list[Point]:
        """Return the points in another CRS, by the datum shifts that the project has chosen."""
        transform = QgsCoordinateTransform(parse_crs(from_crs), parse_crs(to_crs), self._context)
        if not transform.isValid():  # QGIS would hand the points back as they are.
            message = tr(
                "The coordinates cannot be converted, since one CRS has no place on Earth. "
                "Set the right CRS, or choose an area or a format that keeps the layer's own."
            )
            raise CrsError(message)
        try:
            moved = [transform.transform(x, y) for x, y in points]
        except QgsCsException as error:
            message = tr(
                "The coordinates cannot be converted to another CRS. Choose an area nearer the "
                "layer, or install the CRS's datum grid in QGIS."
            )
            raise CrsError(message) from error
        return [(point.x(), point.y()) for point in moved]

    def is_same_crs(self, first: str, second: str) -> bool:
        """Tell whether two texts describe one CRS."""
        return parse_crs(first) == parse_crs(second)

    def region(self, shapes: Iterable[Polygon | Shape]) -> Region:
        """Join the polygons among `shapes`."""
        return regions.QgisRegion.of(shapes)

    def buffer(self, shape: Shape, distance: float) -> Shape | None:
        """Return the ground within `distance` map units of a shape."""
        return regions.buffer(shape, distance)

    def vector_layers(self, path: Path) -> list[str]:
        """List a file's layers that have geometry."""
        return vectors.layer_names(path)

    def read_vectors(self, path: Path, layer: str) -> Vectors:
        """Read one layer of a file."""
        return vectors.read_layer(path, layer)

    def write_vectors(self, file: VectorFile, features: Iterable[Feature]) -> None:
        """Create a file of any of GDAL's formats."""
        write_vectors(file, features)

    def write_parquet(
        self, file: VectorFile, features: Iterable[Feature], embeddings: Embeddings
    ) -> None:
        """Create a GeoParquet file."""
        crs = file.crs_wkt and json.loads(osr.SpatialReference(file.crs_wkt).ExportToPROJJSON())
        write_geoparquet(file, features, embeddings, crs or None)

    def write_raster(self, path: Path, values: np.ndarray, bounds: Bounds, crs_wkt: str) -> None:
        """Create a GeoTIFF."""
        rows, cols = values.shape
        image = gdal.GetDriverByName("MEM").Create("", cols, rows, 1, gdal.GDT_Float32)
        pixel_width, pixel_height = bounds.width / cols, bounds.height / rows
        image.SetGeoTransform((bounds.west, pixel_width, 0, bounds.north, 0, -pixel_height))
        image.SetProjection(crs_wkt)
        image.GetRasterBand(1).SetNoDataValue(np.nan)
        image.WriteRaster(0, 0, cols, rows, values.tobytes())
        if gdal.GetDriverByName("GTiff").CreateCopy(str(path), image) is None:
            raise cannot_create(path, gdal.GetLastErrorMsg())

    def encode(self, pixels: np.ndarray, image_format: ImageFormat) -> bytes:
        """Return an image file's bytes."""
        buffer = QBuffer()
        buffer.open(QIODevice.OpenModeFlag.WriteOnly)
        to_image(pixels).save(buffer, image_format, JPEG_QUALITY if image_format == "JPEG" else -1)
        return bytes(buffer.data())
