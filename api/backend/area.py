"""Reads the polygons of a vector file, as an area to work within."""

from __future__ import annotations

from pathlib import Path

import shapely
from pyogrio import raw
from pyogrio.errors import DataLayerError, DataSourceError
from shapely.errors import GEOSException

from ...core.errors import RasterError, first_line
from ...core.geometry import Area, Polygon
from .paths import literal


def read_area(path: Path) -> Area:
    """Read the polygons of the file's first layer. Other shapes are passed over."""
    try:
        with literal(path) as alias:
            layer, _, wkbs, _ = raw.read(alias, columns=[], force_2d=True)
        parts = [] if wkbs is None else shapely.get_parts(shapely.from_wkb(wkbs))
    except (DataSourceError, DataLayerError, GEOSException) as error:
        raise RasterError(
            f"{path} cannot be read as an area ({first_line(error)}). "
            "Give a vector file of polygons."
        ) from error
    polygons = (to_polygon(part) for part in parts if isinstance(part, shapely.Polygon))
    return Area.of(polygons, layer["crs"] or "")


def to_polygon(shape: shapely.Polygon) -> Polygon:
    """Convert a polygon of shapely's."""
    return Polygon(shapely.force_2d(shape).__geo_interface__["coordinates"])
