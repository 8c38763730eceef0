"""Chooses what to read of a user's vector file."""

from __future__ import annotations

from pathlib import Path

from .errors import StoreError
from .shapes import POLYGON
from .toolkit import Toolkit, Vectors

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
    if len(layers) > 1 and path.suffix.lower() not in _FOLDER_FORMATS:
        raise StoreError(
            f"{path.name} holds the layers {', '.join(layers)}. "
            f'Name one, as in "{path}{LAYER_MARK}{next(iter(layers))}".'
        )
    return Vectors(
        next(iter(layers.values())).crs_wkt,
        {name: kind for layer in layers.values() for name, kind in layer.fields.items()},
        [feature for layer in layers.values() for feature in layer.features],
        path,
    )


def _has_shapes(layer: Vectors, polygons: bool) -> bool:
    return any(shape and (shape.kind == POLYGON or not polygons) for shape, _ in layer.features)
