"""The area to work within: a rectangle, or the polygons of a vector file."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import click
import numpy as np
from pyogrio import raw
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio import warp
from rasterio._err import CPLE_BaseError

from ...core.errors import RasterError, first_line
from ...core.geometry import Area, Bounds, Point

_POLYGON, _MULTIPOLYGON = 3, 6


def choose_area(extent: tuple[float, ...] | None, file: Path | None, crs_wkt: str) -> Area | None:
    """The area that `--extent` or `--area` gives, if either does."""
    if extent and file:
        raise click.UsageError("Give --extent or --area, not both.")
    if extent:
        if len(extent) != 4 or not (extent[0] < extent[2] and extent[1] < extent[3]):
            raise click.UsageError("Give --extent as four numbers: west, south, east, north.")
        return Area.of([[Bounds(*extent).ring]])
    return read_area(file, crs_wkt) if file else None


def read_area(path: Path, crs_wkt: str) -> Area:
    """The polygons of the file's first layer, moved into the raster's CRS."""
    try:
        layer, _, shapes, _ = raw.read(path, columns=[], force_2d=True)
        shapes = [] if shapes is None else [shape for shape in shapes if shape]
        polygons = [polygon for shape in shapes for polygon in _polygons(BytesIO(shape))]
        if layer["crs"] and crs_wkt:
            polygons = [
                [list(zip(*warp.transform(layer["crs"], crs_wkt, *zip(*ring)))) for ring in rings]
                for rings in polygons
            ]
    except (DataSourceError, DataLayerError, CPLE_BaseError) as error:
        raise RasterError(
            f"{path} cannot be read as an area ({first_line(error)}). "
            "Give a vector file of polygons with the right CRS."
        ) from error
    return Area.of(polygons)


def _polygons(wkb: BytesIO) -> Iterator[list[list[Point]]]:
    """The polygons in little-endian well-known binary. Other shapes yield none."""
    _, kind, count = struct.unpack("<BII", wkb.read(9))
    if kind == _POLYGON:
        yield [_ring(wkb) for _ in range(count)]
    elif kind == _MULTIPOLYGON:
        for _ in range(count):
            yield from _polygons(wkb)


def _ring(wkb: BytesIO) -> list[Point]:
    (count,) = struct.unpack("<I", wkb.read(4))
    return [(x, y) for x, y in np.frombuffer(wkb.read(16 * count), "<f8").reshape(-1, 2)]
