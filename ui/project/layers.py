"""Finds the project's tile layers, and adds new ones."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from qgis.core import QgsMapLayer, QgsProject, QgsProviderRegistry, QgsVectorLayer

from ...core.errors import StoreError
from ...core.layer.schema import TABLE
from ...core.layer.store import address_of_table
from ..text import tr
from .styles import follow_verdicts, style_tiles


def file_of(layer: QgsMapLayer) -> Path | None:
    """Return the file behind a layer, if it has one."""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return Path(os.path.realpath(parts["path"])) if parts.get("path") else None


def require_file(layer: QgsMapLayer | None) -> Path:
    """Return the file behind a layer that was given as a tile layer. Raises `StoreError`."""
    if not isinstance(layer, QgsVectorLayer) or (path := file_of(layer)) is None:
        raise StoreError(
            tr("The input is no tile layer. Choose a GeoPackage that captioning made.")
        )
    return path


def table_of(layer: QgsVectorLayer) -> str:
    """Return the name of the table that a layer shows. Its source may give a number, or nothing."""
    ogr = QgsProviderRegistry.instance().providerMetadata("ogr")
    parts = ogr.decodeUri(layer.source())
    if not (name := parts.get("layerName")):
        names = {table.layerNumber(): table.name() for table in ogr.querySublayers(parts["path"])}
        name = names.get(parts.get("layerId") or 0, TABLE)
    return TABLE if name.lower() == TABLE else name


def address_of(layer: QgsVectorLayer) -> Path:
    """Return the `TileLayer.address` of what a layer shows."""
    return address_of_table(require_file(layer), table_of(layer))


def is_tile_layer(layer: QgsMapLayer | None) -> bool:
    """Tell whether a layer is a GeoPackage's table with our fields."""
    return (
        isinstance(layer, QgsVectorLayer)
        and layer.providerType() == "ogr"
        and str(file_of(layer)).lower().endswith(".gpkg")
        and {"tile_id", "model_caption", "embedding"} <= set(layer.fields().names())
    )


def tile_layers() -> list[QgsVectorLayer]:
    """List the project's tile layers, in the order of the layer tree."""
    nodes = QgsProject.instance().layerTreeRoot().findLayers()
    return [*filter(is_tile_layer, (node.layer() for node in nodes))]


def layers_of(address: Path) -> list[QgsVectorLayer]:
    """List the project's layers that show a tile layer."""
    real = Path(os.path.realpath(address))
    return [layer for layer in tile_layers() if address_of(layer) == real]


def selected_fids(addresses: Iterable[Path]) -> dict[Path, list[int]]:
    """Return the ids of the features that are selected on the map, for each tile layer."""
    return {
        address: [fid for layer in layers_of(address) for fid in layer.selectedFeatureIds()]
        for address in addresses
    }


def refresh_tiles(path: Path) -> list[QgsVectorLayer]:
    """Have the project's layers of a file show what a run has written, and return them."""
    layers = layers_of(path)
    for layer in layers:
        layer.reload()
        layer.updateExtents(True)
        follow_verdicts(layer)
        layer.triggerRepaint()
    return layers


def show_tiles(path: Path) -> QgsVectorLayer:
    """Put a file's tiles on top of the map, or refresh them if they are there."""
    if layers := refresh_tiles(path):
        return layers[0]
    layer = QgsVectorLayer(f"{path}|layername={TABLE}", path.stem, "ogr")
    if not layer.loadDefaultStyle()[1]:  # The user may have saved one in the file.
        style_tiles(layer)
    add_on_top(layer)
    return layer


def add_on_top(layer: QgsVectorLayer) -> None:
    """Add a layer where no imagery can hide it."""
    QgsProject.instance().addMapLayer(layer, False)
    QgsProject.instance().layerTreeRoot().insertLayer(0, layer)
