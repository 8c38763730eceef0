"""The Source for QGIS: a clone of a raster layer's data provider, safe to read in a task."""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from qgis.core import (
    Qgis,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsFeedback,
    QgsPointXY,
    QgsProviderRegistry,
    QgsRasterBlockFeedback,
    QgsRasterDataProvider,
    QgsRasterLayer,
    QgsRectangle,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import Qt, QThread

from ...core.addresses import redact, service_digest, short_name
from ...core.errors import Cancelled, RasterError, ReadError
from ...core.geometry import Bounds, Point
from ...core.imagery.locations import locate
from ...core.imagery.remote import Patience
from ...core.imagery.scale import OWN_DEGREES
from ...core.imagery.source import RasterInfo
from ..coordinates import crs_wkt, parse_crs, to_bounds
from ..text import tr
from ..web import read_block
from .bands import band_labels, no_data_ranges, packing, palette, shown_bands, shown_ranges
from .datasets import http_limits, open_layer, unwatched, warp

BAND_FILES_PROPERTY = "tilescribe/band_files"  # The address of a layer that stacks them.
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
    if stacked := layer.customProperty(BAND_FILES_PROPERTY):
        return stacked
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    if layer.providerType() == "gdal" and (location := locate(layer.source().split("|")[0])):
        return str(location)
    return str(locate(parts.get("path") or "") or redact(parts.get("url") or layer.source()))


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
        with http_limits():
            self._provider = unwatched(original.clone())
            labels = band_labels(layer)
        self._patience = Patience()
        self._provider.enableProviderResampling(False)
        self._drawn = _type_name(original).startswith("ARGB")  # Colours, not bands.
        # QGIS keeps NoData flags where Python can only ask pixel by pixel, so we apply the rules.
        bands = range(1, layer.bandCount() + 1)
        self._no_data = {band: no_data_ranges(original, band) for band in bands}
        for band in bands:
            self._provider.setUserNoDataValue(band, [])

        bounds = to_bounds(original.extent())
        shape = None if is_web_layer(layer) else (layer.height(), layer.width())
        # QGIS may have lent the project's CRS to an image that has no place on Earth.
        is_plain = shape and bounds == (0, -shape[0], shape[1], 0)
        self._to_degrees = QgsCoordinateTransform(
            layer.crs(), parse_crs(OWN_DEGREES), QgsCoordinateTransformContext()
        )
        self._to_degrees.setBallparkTransformsAreAppropriate(True)
        self._placed = self._to_degrees.isValid() and not is_plain
        roles = (_ROLES.get(original.colorInterpretationName(band), "other") for band in bands)
        self.info = RasterInfo(
            address=address_of(layer),
            bounds=bounds,
            shape=shape,
            crs_wkt=crs_wkt(layer.crs()),
            roles=tuple(_ROLES.values() if self._drawn else roles),
            dtype=np.dtype("u1") if self._drawn else _dtype(layer),
            palette=palette(layer),
            labels=labels,
            packing=packing(layer),
            no_data=tuple(low for low, high in self._no_data[1] if low == high),
            shown_bands=() if self._drawn else shown_bands(layer),
            shown_ranges={} if self._drawn else shown_ranges(layer),
            service="" if shape else service_digest(layer.source()),
        )
        self._feedback, self._turn = QgsRasterBlockFeedback(), threading.Lock()
        self._provider.moveToThread(None)
        # Python does not own a clone, which would keep its file open until QGIS ends.
        weakref.finalize(self, _delete, self._provider).atexit = False

    def warped(self, crs: str) -> LayerSource:
        """Return the raster warped into another CRS. Raises `RasterError` unless it is a file."""
        if not locate(self.info.address):
            message = tr("{name} is in another CRS, and only a file can be warped. Use it alone.")
            raise RasterError(message.format(name=short_name(self.info.address)))
        layer = open_layer(warp(self.info.address, self.info.crs_wkt, crs), self.info.address)
        source = LayerSource(layer)
        source._no_data |= self._no_data
        place = {key: getattr(source.info, key) for key in ("bounds", "shape", "crs_wkt", "roles")}
        source.info = replace(self.info, **place)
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
        with self._in_this_thread(), self._patience.reading(), http_limits():
            return self._read(bands, bounds, shape)

    @contextmanager
    def _in_this_thread(self) -> Iterator[None]:
        """Hold the provider. Between reads it has no thread, since only then can any take it."""
        with self._turn:
            self._provider.moveToThread(QThread.currentThread())
            try:
                yield
            finally:
                self._provider.moveToThread(None)

    def _read(
        self, bands: Sequence[int], bounds: Bounds, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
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
            extent = QgsRectangle(*bounds)
            block, failures = read_block(self._provider, band, extent, shape, self._feedback)
            if self._feedback.isCanceled():
                raise Cancelled
            if block.isValid() and not block.isEmpty() and not failures:
                return np.frombuffer(bytes(block.data()), dtype).reshape(shape)
        message = tr("{name} is damaged or out of reach ({cause}). Check it, and resume the run.")
        cause = redact(failures[0]) if failures else tr("a block cannot be read")
        raise ReadError(message.format(name=short_name(self.info.address), cause=cause))


def _delete(provider: QgsRasterDataProvider) -> None:
    provider.moveToThread(QThread.currentThread())
    sip.delete(provider)


def _type_name(provider: QgsRasterDataProvider, band: int = 1) -> str:
    kind = provider.dataType(band)
    names = [*_DTYPES, "ARGB32", "ARGB32_Premultiplied"]
    return next((name for name in names if getattr(Qgis.DataType, name, None) == kind), "")


def _dtype(layer: QgsRasterLayer) -> np.dtype:
    if not (name := _type_name(layer.dataProvider())):
        message = tr("{name} holds complex numbers, not colours. Choose optical imagery.")
        raise RasterError(message.format(name=redact(layer.name())))
    return np.dtype(_DTYPES[name])
