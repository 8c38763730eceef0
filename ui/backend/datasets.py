"""Rasters that QGIS's own GDAL opens or makes for a job, outside the project."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

from osgeo import gdal
from qgis.core import QgsRasterDataProvider, QgsRasterLayer

from ...core.imagery.locations import band_files
from ...core.imagery.remote import HTTP_OPTIONS


@contextmanager
def http_limits() -> Iterator[None]:
    """Give this thread's requests a time-out and retries, unless the user has set their own."""
    unset = [key for key in HTTP_OPTIONS if gdal.GetConfigOption(key) is None]
    for key in unset:
        gdal.SetThreadLocalConfigOption(key, HTTP_OPTIONS[key])
    try:
        yield
    finally:
        for key in unset:
            gdal.SetThreadLocalConfigOption(key, None)


def open_layer(dataset: str, name: str) -> QgsRasterLayer:
    """Open a raster. If that fails, the layer is invalid."""
    options = QgsRasterLayer.LayerOptions()
    options.skipCrsValidation = True  # QGIS might ask for a CRS in a dialog.
    with http_limits():
        layer = QgsRasterLayer(dataset, name, "gdal", options)
    if provider := layer.dataProvider():
        layer.kept_provider = unwatched(provider)  # PyQt would watch a new wrapper again.
    return layer


def unwatched(provider: QgsRasterDataProvider) -> QgsRasterDataProvider:
    """Return a provider of our own, whose deletion PyQt will not hear of.

    It would hear late from another thread, and disown whatever has that address by then.
    """
    with suppress(TypeError):  # Nothing was listening.
        provider.destroyed.disconnect()
    return provider


def to_dataset(address: str) -> str:
    """Return the name by which GDAL opens an address. A file for each band needs a VRT."""
    if not (files := band_files(address)):
        return address
    with _new_vrt() as virtual:
        gdal.BuildVRT(virtual, [str(file) for file in files], separate=True)
    return virtual


def warp(address: str, from_crs: str, to_crs: str) -> str:
    """Return a VRT in another CRS. `from_crs` overrules the file's, as the user may have done."""
    with _new_vrt() as virtual:
        gdal.Warp(virtual, to_dataset(address), format="VRT", srcSRS=from_crs, dstSRS=to_crs)
    return virtual


@contextmanager
def _new_vrt() -> Iterator[str]:
    with suppress(RuntimeError):  # Its layer will be invalid, and say so.
        yield f"/vsimem/{uuid4()}.vrt"
