"""Reads the polygons of a vector file, as an area to work within."""

from __future__ import annotations

import warnings
from pathlib import Path

import numpy as np
import shapely
from pyogrio import list_layers, raw
from pyogrio.errors import DataLayerError, DataSourceError
from shapely.errors import GEOSException

from ...core.errors import RasterError, first_line
from ...core.geometry import Area, Polygon, Reproject
from .paths import literal


def read_area(path: Path, reproject: Reproject) -> Area:
    """Read the polygons in all layers of a file. Other shapes are passed over."""
    try:
        with literal(path) as alias, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # GDAL warns of the open rings that are closed below.
            layers = [_read_layer(alias, name) for name, kind in list_layers(alias) if kind]
    except (DataSourceError, DataLayerError, GEOSException) as error:
        raise RasterError(
            f"{path} cannot be read as an area ({first_line(error)}). "
            "Give a vector file of polygons."
        ) from error
    crs = next((crs for shapes, crs in layers if len(shapes)), "")
    moved = (_moved(shapes, own, crs, reproject) for shapes, own in layers)
    return Area.of((to_polygon(shape) for shapes in moved for shape in shapes), crs)


def _read_layer(path: Path, name: str) -> tuple[np.ndarray, str]:
    """Return a layer's polygons, however deep in collections they lie, and its CRS."""
    layer, _, wkbs, _ = raw.read(path, name, columns=[], force_2d=True)
    parts = shapely.from_wkb(wkbs, on_invalid="fix")
    while (shapely.get_type_id(parts) > shapely.GeometryType.POLYGON).any():
        parts = shapely.get_parts(parts)
    return parts[shapely.get_type_id(parts) == shapely.GeometryType.POLYGON], layer["crs"] or ""


def _moved(shapes: np.ndarray, from_crs: str, to_crs: str, reproject: Reproject) -> np.ndarray:
    if not (len(shapes) and from_crs and to_crs) or from_crs == to_crs:
        return shapes
    return np.asarray(
        shapely.transform(shapes, lambda xy: np.array(reproject(xy, from_crs, to_crs)))
    )


def to_polygon(shape: shapely.Polygon) -> Polygon:
    """Convert a polygon of shapely's."""
    return Polygon(shapely.force_2d(shape).__geo_interface__["coordinates"])
