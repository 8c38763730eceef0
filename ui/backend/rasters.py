"""Gets a raster layer for an address: one that the project has, or a new one."""

from __future__ import annotations

import os

from qgis.core import QgsProject, QgsRasterLayer

from ...core.addresses import redact, short_name
from ...core.errors import RasterError
from ...core.imagery.locations import locate
from ...core.layer.settings import SourceSettings
from ..coordinates import to_bounds
from ..text import tr
from .datasets import open_layer, to_dataset
from .source import BAND_FILES_PROPERTY, address_of


def open_raster_layer(address: str) -> QgsRasterLayer:
    """Open a path or URL with GDAL, outside the project."""
    if address != address.encode(errors="replace").decode():
        message = tr("The name {path} is not in UTF-8, which GDAL needs. Rename the file.")
        raise RasterError(message.format(path=redact(address).encode(errors="replace").decode()))
    location = str(locate(address) or address)
    layer = open_layer(dataset := to_dataset(location), address)
    if dataset != location:
        layer.setCustomProperty(BAND_FILES_PROPERTY, location)
    if not layer.isValid() and ":" not in address[2:] and not os.path.exists(address):  # noqa: PTH110
        raise RasterError(tr("There is no file {path}. Check the path.").format(path=address))
    return layer


def find_raster_layer(source: SourceSettings) -> QgsRasterLayer | None:
    """Return the project's layer of the same name and ground, from the same address if it can."""
    alike = [
        layer
        for layer in QgsProject.instance().mapLayers().values()
        if isinstance(layer, QgsRasterLayer)
        and layer.isValid()
        and short_name(address_of(layer)) == source.name
        and source.covers(to_bounds(layer.extent()))
    ]
    return min(alike, key=lambda layer: address_of(layer) != source.address, default=None)
