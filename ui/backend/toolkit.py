"""What QGIS lends to `core` for exports and thumbnails."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
)
from qgis.PyQt.QtCore import QBuffer, QIODevice

from ...core.addresses import short_name
from ...core.errors import RasterError, StoreError
from ...core.geometry import Point
from ...core.imagery.source import Source
from ...core.layer.pictures import Pictures, check_same_ground, is_same_ground, locate
from ...core.layer.tiles import Tiles
from ..text import tr
from ..widgets import to_image
from .coordinates import WGS84, to_bounds
from .source import LayerSource, address_of
from .store import write_vectors


class QgisToolkit:
    """See `Toolkit`. Make it in the main thread; after that it never touches the project."""

    write_vectors = staticmethod(write_vectors)

    def __init__(
        self, sources: Sequence[dict[str, Any]], chosen: QgsRasterLayer | None = None
    ) -> None:
        """Take the project's raster layers that a tile layer's `sources` describe."""
        self._context = QgsProject.instance().transformContext()
        self._sources: dict[str, Source] = {}
        for source in sources:
            if layer := chosen or imagery_layer(source):
                with suppress(RasterError):
                    self._sources[source["name"]] = LayerSource(layer)

    def to_lon_lat(self, crs_wkt: str, points: Sequence[Point]) -> list[Point]:
        """The points in WGS 84."""
        systems = QgsCoordinateReferenceSystem.fromWkt(crs_wkt), QgsCoordinateReferenceSystem(WGS84)
        transform = QgsCoordinateTransform(*systems, self._context)
        try:
            return [
                (it.x(), it.y()) for it in (transform.transform(QgsPointXY(*p)) for p in points)
            ]
        except QgsCsException as error:
            message = tr("This CRS cannot be converted to WGS 84. Install its datum grid in QGIS.")
            raise StoreError(message) from error

    def encode(self, rgb: np.ndarray, kind: str) -> bytes:
        """An image file's bytes."""
        buffer = QBuffer()
        buffer.open(QIODevice.OpenModeFlag.WriteOnly)
        to_image(rgb).save(buffer, kind, 85 if kind == "JPEG" else -1)
        return bytes(buffer.data())

    def imagery(self, tiles: Tiles, source: dict[str, Any]) -> Source:
        """The layer in the project, or else the file that was captioned."""
        if source["name"] not in self._sources:
            path = locate(tiles, source, tr("Add it to the project"))
            self._sources[source["name"]] = LayerSource(_open_in_crs(path, tiles.crs_wkt, source))
        return check_same_ground(self._sources[source["name"]], source)


def pictures_of(tiles: Tiles) -> Pictures:
    """A reader of a layer's imagery. Make it in the main thread."""
    return Pictures(tiles, QgisToolkit(tiles.settings["sources"]).imagery)


def _open_in_crs(path: Path, crs_wkt: str, source: dict[str, Any]) -> QgsRasterLayer:
    """The command line warps rasters of several CRSs into one layer, so we must too."""
    layer = QgsRasterLayer(str(path), path.name, "gdal")
    if crs_wkt and layer.crs().isValid() and not is_same_ground(to_bounds(layer.extent()), source):
        warped = f"/vsimem/{uuid4()}.vrt"
        with suppress(RuntimeError):
            gdal.Warp(warped, str(path), format="VRT", dstSRS=crs_wkt)
        return QgsRasterLayer(warped, path.name, "gdal")
    return layer


def imagery_layer(source: dict[str, Any]) -> QgsRasterLayer | None:
    """The project's layer that one of a tile layer's `sources` describes."""
    rasters = [
        it for it in QgsProject.instance().mapLayers().values() if isinstance(it, QgsRasterLayer)
    ]
    named = [it for it in rasters if it.isValid() and short_name(address_of(it)) == source["name"]]
    named.sort(key=lambda layer: address_of(layer) != source["address"])
    return next((it for it in named if is_same_ground(to_bounds(it.extent()), source)), None)
