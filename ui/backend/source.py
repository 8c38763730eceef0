"""The Source for QGIS: a clone of a raster layer's data provider, safe to read in a task."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import numpy as np
from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeedback,
    QgsMultiBandColorRenderer,
    QgsPalettedRasterRenderer,
    QgsPointXY,
    QgsProject,
    QgsProviderRegistry,
    QgsRasterBlockFeedback,
    QgsRasterDataProvider,
    QgsRasterLayer,
    QgsRectangle,
)
from qgis.PyQt.QtCore import Qt

from ...core.addresses import redact, short_name
from ...core.errors import Cancelled, RasterError, ReadError
from ...core.geometry import Bounds, Point
from ...core.imagery.source import RasterInfo
from ..coordinates import crs_wkt, in_degrees, to_bounds
from ..text import tr
from ..web import FailedRequests

ATTEMPTS = 2  # On top of QGIS's own retries of each web tile.
_DTYPES = {
    "Byte": "u1",
    "Int8": "i1",
    "UInt16": "u2",
    "Int16": "i2",
    "UInt32": "u4",
    "Int32": "i4",
    "Float32": "f4",
    "Float64": "f8",
}
_ROLES = {"Red": "red", "Green": "green", "Blue": "blue", "Alpha": "alpha"}


def is_web_layer(layer: QgsRasterLayer) -> bool:
    """Tell whether the layer is drawn at any scale, with no pixels of its own."""
    return not layer.dataProvider().capabilities() & QgsRasterDataProvider.Capability.Size


def address_of(layer: QgsRasterLayer) -> str:
    """Return where the layer's imagery is, without credentials."""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    path = parts.get("path") or ""
    if os.path.isfile(path) and not parts.get("layerName"):  # noqa: PTH113 (never raises)
        return str(Path(path).resolve())
    return redact(parts.get("url") or layer.source())


class LayerSource:
    """See `Source`. Make it in the main thread; after that it never touches the layer."""

    def __init__(self, layer: QgsRasterLayer | None) -> None:
        if not isinstance(layer, QgsRasterLayer):
            raise RasterError(
                tr("There is no raster layer to caption. Add imagery, and choose it.")
            )
        if not layer.isValid() or not layer.bandCount():
            message = tr(
                "{name} cannot be opened as a raster. Repair its source, or choose another."
            )
            raise RasterError(message.format(name=redact(layer.name())))
        original = layer.dataProvider()
        self._provider = original.clone()
        self._provider.enableProviderResampling(False)
        self._drawn = _type_name(original).startswith("ARGB")  # Colours, not bands.
        # QGIS keeps NoData flags where Python can only ask pixel by pixel, so we apply the rules.
        bands = range(1, layer.bandCount() + 1)
        self._no_data = {band: _no_data_ranges(original, band) for band in bands}
        for band in bands:
            self._provider.setUserNoDataValue(band, [])

        bounds = to_bounds(original.extent())
        shape = None if is_web_layer(layer) else (layer.height(), layer.width())
        # QGIS may have lent the project's CRS to an image that has no place on Earth.
        self._placed = layer.crs().isValid() and not (
            shape and bounds == (0, -shape[0], shape[1], 0)
        )
        self._to_degrees = QgsCoordinateTransform(
            layer.crs(), in_degrees(layer.crs()), QgsProject.instance()
        )
        roles = (_ROLES.get(original.colorInterpretationName(band), "other") for band in bands)
        self.info = RasterInfo(
            address=address_of(layer),
            bounds=bounds,
            shape=shape,
            crs_wkt=crs_wkt(layer.crs()),
            roles=tuple(_ROLES.values() if self._drawn else roles),
            dtype=np.dtype("u1") if self._drawn else _dtype(layer),
            palette=_palette(layer),
            shown_bands=() if self._drawn else _shown_bands(layer),
        )
        self._feedback = QgsRasterBlockFeedback()

    def warped(self, crs: str) -> LayerSource:
        """Return the raster warped into another CRS. Raises `RasterError` unless it is a file."""
        if not os.path.isfile(self.info.address):  # noqa: PTH113 (never raises)
            message = tr("{name} is in another CRS, and only a file can be warped. Use it alone.")
            raise RasterError(message.format(name=short_name(self.info.address)))
        virtual = f"/vsimem/{uuid4()}.vrt"
        with suppress(RuntimeError):  # The layer will be invalid, and say so.
            gdal.Warp(virtual, self.info.address, format="VRT", dstSRS=crs)
        source = LayerSource(QgsRasterLayer(virtual, self.info.address, "gdal"))
        source.info = replace(source.info, address=self.info.address)
        return source

    def cancel_with(self, feedback: QgsFeedback) -> None:
        """Let `feedback` cancel any read from now on, even a slow request to a server."""
        self._feedback = QgsRasterBlockFeedback()
        feedback.canceled.connect(self._feedback.cancel, Qt.ConnectionType.DirectConnection)
        if feedback.isCanceled():
            self._feedback.cancel()

    def read(
        self, bands: Sequence[int], bounds: Bounds, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """See `Source.read`."""
        if self._drawn:
            argb = self._block(1, bounds, shape, "u4")
            shifts = [(16, 8, 0, 24)[band - 1] for band in bands]
            values = np.stack([(argb >> shift).astype(np.uint8) for shift in shifts])
            return values, np.ones(values.shape, dtype=bool)
        dtypes = [_DTYPES[_type_name(self._provider, band)] for band in bands]
        blocks = [self._block(band, bounds, shape, dtype) for band, dtype in zip(bands, dtypes)]
        valid = np.ones((len(bands), *shape), dtype=bool)
        for band, block, flags in zip(bands, blocks, valid):
            for low, high in self._no_data[band]:
                flags &= ~((low <= block) & (block <= high))
        return np.stack(blocks), valid

    def to_lon_lat(self, point: Point) -> Point | None:
        """See `Source.to_lon_lat`."""
        try:
            place = self._to_degrees.transform(QgsPointXY(*point)) if self._placed else None
        except QgsCsException:
            return None
        return (place.x(), place.y()) if place and math.isfinite(place.x() + place.y()) else None

    def _block(self, band: int, bounds: Bounds, shape: tuple[int, int], dtype: str) -> np.ndarray:
        for _ in range(ATTEMPTS):
            with FailedRequests() as failures:
                block = self._provider.block(
                    band, QgsRectangle(*bounds), *shape[::-1], self._feedback
                )
            if self._feedback.isCanceled():
                raise Cancelled
            if block.isValid() and not block.isEmpty() and not failures:
                return np.frombuffer(bytes(block.data()), dtype).reshape(shape)
        message = tr("{name} is damaged or out of reach ({cause}). Check it, and resume the run.")
        cause = redact(failures[0]) if failures else tr("a block cannot be read")
        raise ReadError(message.format(name=short_name(self.info.address), cause=cause))


def _type_name(provider: QgsRasterDataProvider, band: int = 1) -> str:
    kind = provider.dataType(band)
    names = [*_DTYPES, "ARGB32", "ARGB32_Premultiplied"]
    return next((name for name in names if getattr(Qgis.DataType, name, None) == kind), "")


def _dtype(layer: QgsRasterLayer) -> np.dtype:
    if not (name := _type_name(layer.dataProvider())):
        message = tr("{name} holds complex numbers, not colours. Choose optical imagery.")
        raise RasterError(message.format(name=redact(layer.name())))
    return np.dtype(_DTYPES[name])


def _no_data_ranges(provider: QgsRasterDataProvider, band: int) -> list[tuple[float, float]]:
    ranges = [(span.min(), span.max()) for span in provider.userNoDataValues(band)]
    ranges = [
        (-math.inf if math.isnan(low) else low, math.inf if math.isnan(high) else high)
        for low, high in ranges
    ]
    if provider.sourceHasNoDataValue(band) and provider.useSourceNoDataValue(band):
        ranges.append((provider.sourceNoDataValue(band),) * 2)
    return ranges


def _shown_bands(layer: QgsRasterLayer) -> tuple[int, ...]:
    renderer = layer.renderer()
    if isinstance(renderer, QgsMultiBandColorRenderer):
        bands = renderer.redBand(), renderer.greenBand(), renderer.blueBand()
        if bands == (1, 2, 3):  # QGIS's default for any file, even one that is tagged as BGR.
            return ()
    else:
        bands = tuple(renderer.usesBands()[:1]) if renderer else ()
    return bands if all(1 <= band <= layer.bandCount() for band in bands) else ()


def _palette(layer: QgsRasterLayer) -> np.ndarray | None:
    provider = layer.dataProvider()
    if provider.colorInterpretationName(1) != "Palette":
        return None
    classes = QgsPalettedRasterRenderer.colorTableToClassData(provider.colorTable(1))
    colours = {int(entry.value): entry.color.getRgb() for entry in classes}
    if not colours:
        return None
    return np.array([colours.get(i, (0, 0, 0, 0)) for i in range(max(colours) + 1)], dtype=np.uint8)
