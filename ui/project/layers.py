"""Finds the project's tile layers, and adds new ones."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from qgis.core import QgsMapLayer, QgsProject, QgsProviderRegistry, QgsVectorLayer

from ...core.errors import StoreError
from ...core.layer.schema import TABLE
from ..text import tr
from .styles import style_tiles


def file_of(layer: QgsMapLayer) -> Path | None:
    """Return the file behind a layer, if it has one."""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return Path(os.path.realpath(parts["path"])) if parts.get("path") else None


def require_file(layer: QgsMapLayer | None) -> Path:
    """Return the file behind a layer that was given as a tile layer. Raises `StoreError`."""
    if layer is None or (path := file_of(layer)) is None:
        raise StoreError(
            tr("The input is no tile layer. Choose a GeoPackage that captioning made.")
        )
    return path


def tile_layers() -> list[QgsVectorLayer]:
    """List the project's tile layers, in the order of the layer tree."""
    layers = [node.layer() for node in QgsProject.instance().layerTreeRoot().findLayers()]
    return [
        layer
        for layer in layers
        if isinstance(layer, QgsVectorLayer)
        and layer.providerType() == "ogr"
        and str(file_of(layer)).lower().endswith(".gpkg")
        and {"tile_id", "model_caption", "embedding"} <= set(layer.fields().names())
    ]


def layers_of(path: Path) -> list[QgsVectorLayer]:
    """List the project's layers that show the tiles of a file."""
    return [layer for layer in tile_layers() if file_of(layer) == Path(os.path.realpath(path))]


def selected_fids(paths: Iterable[Path]) -> dict[Path, list[int]]:
    """Return the ids of the features that are selected on the map, for each file."""
    return {
        path: [fid for layer in layers_of(path) for fid in layer.selectedFeatureIds()]
        for path in paths
    }


def show_tiles(path: Path) -> QgsVectorLayer:
    """Put a file's tiles on top of the map, or refresh them if they are there."""
    for layer in layers_of(path):
        layer.reload()
        layer.updateExtents(True)
        layer.triggerRepaint()
        return layer
    layer = QgsVectorLayer(f"{path}|layername={TABLE}", path.stem, "ogr")
    style_tiles(layer)
    add_on_top(layer)
    return layer


def add_on_top(layer: QgsVectorLayer) -> None:
    """Add a layer where no imagery can hide it."""
    QgsProject.instance().addMapLayer(layer, False)
    QgsProject.instance().layerTreeRoot().insertLayer(0, layer)
