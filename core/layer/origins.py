"""Tells the rows and values that a run wrote from those that the user has changed since."""

from __future__ import annotations

import re
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from ..geometry import Bounds, Polygon
from ..shapes import Shape
from ..toolkit import Value
from .outlines import is_rectangle
from .record import Record
from .settings import RunSettings
from .store import Table

_GRID_ID = re.compile(r"(.+)/([^/]+m)/(\d+)/(\d+)", re.DOTALL)  # Raster, resolution, row, column.
_FEATURE_ID = re.compile(r"feature/\d+")
_CHECKSUM = struct.Struct("<I")
# Shares of a tile's side. A rotated raster's grid differs by a pixel between front ends.
_SIZE_SLACK, _PLACE_SLACK = 1e-3, 1e-2
_MAX_STRIDE_ROUNDING = 0.02


def feature_id(number: int) -> str:
    """Return the `tile_id` of a user's feature, by its place among them, counted from 1."""
    return f"feature/{number}"


def is_run_id(tile_id: str | None) -> bool:
    """Tell whether an id is of a kind that runs give."""
    return bool(tile_id and (_GRID_ID.fullmatch(tile_id) or _FEATURE_ID.fullmatch(tile_id)))


def checksums_of(footprint: Polygon | Shape | None, values: Iterable[Value]) -> bytes:
    """Return a feature's `checksums`: that of its footprint, then one for each copied value."""
    return b"".join([_footprint_checksum(footprint), *map(_value_checksum, values)])


def copied_fields(tile: Record, settings: RunSettings) -> dict[str, bool]:
    """Tell for each field that came with a feature whether the user has since edited its value."""
    if not (settings.features and tile.checksums):
        return {}
    recorded = (checksum for (checksum,) in struct.iter_unpack("4s", tile.checksums[4:]))
    return {
        name: _value_checksum(tile.user_fields[name]) != checksum
        for name, checksum in zip(settings.features.fields.values(), recorded)
        if name in tile.user_fields
    }


def in_place(table: Table, settings: RunSettings) -> Iterator[int]:
    """Yield the rows that have a run's id, and still the shape and the place that it gave them."""
    return _features_in_place(table) if settings.features else _tiles_in_place(table, settings)


def _features_in_place(table: Table) -> Iterator[int]:
    rows = zip(table.columns["tile_id"], table.columns["checksums"])
    for position, (tile_id, checksums) in enumerate(rows):
        if is_run_id(tile_id) and checksums and len(checksums) % _CHECKSUM.size == 0:
            footprint = table.record(position, ()).geometry
            if checksums.startswith(_footprint_checksum(footprint)):
                yield position


def _tiles_in_place(table: Table, settings: RunSettings) -> Iterator[int]:
    grids: dict[tuple[str, str], list[tuple[int, float, float]]] = defaultdict(list)
    for position, tile_id in enumerate(table.columns["tile_id"]):
        if position not in table.outlines and (match := _GRID_ID.fullmatch(tile_id or "")):
            grids[match[1], match[2]].append((position, float(match[4]), float(match[3])))
    for (name, _), tiles in grids.items():
        positions, cols, rows = np.array(tiles).T
        positions, extent = positions.astype(int), settings.source(name).extent
        west, south, east, north = table.bounds[positions].T
        across = _on_axis(west - extent.west, east - west, cols, extent.width, settings.overlap)
        down = _on_axis(extent.north - north, north - south, rows, extent.height, settings.overlap)
        yield from positions[across & down].tolist()


def _on_axis(
    starts: np.ndarray, sizes: np.ndarray, steps: np.ndarray, length: float, overlap: float
) -> np.ndarray:
    """Flag the tiles of the usual size that start where so many steps along the grid lead."""
    size = np.sort(sizes)[np.isfinite(sizes).sum() // 2]
    stride = size * (1 - overlap)
    if overlap:  # It was rounded to whole pixels, whose size the layer does not record.
        strides = starts / steps.clip(1)
        inner = (steps > 0) & (starts < length - size * (1 + _PLACE_SLACK))
        near = strides[inner & (abs(strides - stride) <= _MAX_STRIDE_ROUNDING * size)]
        stride = np.median(near) if near.size else stride
    expected = np.minimum(steps * stride, length - size)
    is_usual = abs(sizes - size) <= _SIZE_SLACK * size
    return np.asarray(is_usual & (abs(starts - expected) <= _PLACE_SLACK * size))


def _footprint_checksum(footprint: Polygon | Shape | None) -> bytes:
    """Sum the vertices. A store keeps only the bounds of a rectangle."""
    if footprint is None:
        return _CHECKSUM.pack(0)
    shape = Shape.of(footprint)
    numbers: Bounds | np.ndarray = shape.bounds if is_rectangle(shape) else shape.points
    return _CHECKSUM.pack(zlib.crc32((np.asarray(numbers, "<f8") + 0.0).tobytes()))


def _value_checksum(value: Value) -> bytes:
    """Sum a value in the form that both stores give back: empty is null, and true is 1."""
    if isinstance(value, (bool, float)):
        value = int(value) if float(value).is_integer() else value
    return _CHECKSUM.pack(zlib.crc32(ascii(None if value in ("", b"") else value).encode()))
