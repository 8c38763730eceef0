"""Chooses what to read of a user's vector file."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from .errors import StoreError
from .geometry import WGS84_WKT
from .shapes import POLYGON
from .toolkit import LATITUDE_NAMES, Toolkit, Vectors

LAYER_MARK = "|layername="
_FOLDER_FORMATS = (".kml", ".kmz")  # GDAL makes a layer of each of their folders.


def read_vectors(toolkit: Toolkit, address: str | Path, *, polygons: bool = False) -> Vectors:
    """Read a file's one layer, the layer named as in `FILE|layername=NAME`, or all of a KML.

    With `polygons`, layers that have none are passed over. Raises `StoreError`.
    """
    file, _, wanted = str(address).partition(LAYER_MARK)
    path = Path(file)
    if not path.exists():
        raise StoreError(f"There is no file {path}. Check its name and folder.")
    names = toolkit.vector_layers(path)
    if wanted and wanted not in names:
        raise StoreError(f"{path.name} has no layer {wanted}. Choose one of: {', '.join(names)}.")
    read = {name: toolkit.read_vectors(path, name) for name in ([wanted] if wanted else names)}
    layers = {name: layer for name, layer in read.items() if _has_shapes(layer, polygons)}
    if not layers:
        kind = "polygons" if polygons else "points, lines or polygons"
        raise StoreError(f"{path.name} holds no {kind}. Choose a vector file that does.")
    first, *others = layers.values()
    if not others:
        return _with_crs(first) if path.suffix.lower() == ".csv" else first
    if path.suffix.lower() not in _FOLDER_FORMATS:
        raise StoreError(
            f"{path.name} holds the layers {', '.join(layers)}. "
            f'Name one, as in "{path}{LAYER_MARK}{first.name}".'
        )
    fields = {name: kind for layer in layers.values() for name, kind in layer.fields.items()}
    features = [feature for layer in layers.values() for feature in layer.features]
    return Vectors(first.crs_wkt, fields, features, path, path.stem, range(1, len(features) + 1))


def _with_crs(table: Vectors) -> Vectors:
    """Take a table that has a column of latitudes to be in WGS 84, unless it says otherwise."""
    has_latitudes = any(name.lower() in LATITUDE_NAMES for name in table.fields)
    return replace(table, crs_wkt=WGS84_WKT) if has_latitudes and not table.crs_wkt else table


def _has_shapes(layer: Vectors, polygons: bool) -> bool:
    return any(shape and (shape.kind == POLYGON or not polygons) for shape, _ in layer.features)
