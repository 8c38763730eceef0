"""Finds a vector file that was cut short. On a full disk, several of GDAL's drivers say nothing."""

from __future__ import annotations

import os
import struct
from pathlib import Path

from ..errors import StoreError
from ..layer import geopackage
from ..layer.store import cannot_create

_CUT_SHORT = "it was cut short"


def seal_geopackage(path: Path, table: str, style: str) -> None:
    """Give an export its style, and mark it as unedited. GDAL writes its spatial index last."""
    try:
        with geopackage.writing(path) as file:
            file.save_style(style, table)
            file.seal(table)
            is_indexed = bool(file.columns(f"rtree_{table}_geom"))
    except StoreError as error:
        raise cannot_create(path, _CUT_SHORT) from error
    if not is_indexed:
        raise cannot_create(path, _CUT_SHORT)


def check_ending(path: Path, ending: bytes) -> None:
    """Raise `StoreError` unless a text file ends as its format does."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 64))
        if not file.read().replace(b"\r", b"").rstrip().endswith(ending):
            raise cannot_create(path, _CUT_SHORT)


def check_shapefile(path: Path, count: int) -> None:
    """Raise `StoreError` unless each part has all `count` records that its header should state."""
    for part in path.parent.iterdir():
        with part.open("rb") as file:
            header, size = file.read(28).ljust(28, b"\0"), file.seek(0, os.SEEK_END)
        suffix = part.suffix.lower()
        if suffix == ".dbf":
            records, header_bytes, record_bytes = struct.unpack_from("<IHH", header, 4)
            surplus = size - header_bytes - records * record_bytes  # An end mark may follow.
            is_whole = records == count and surplus in (0, 1)
        elif suffix in (".shp", ".shx"):
            is_whole = size == 2 * struct.unpack_from(">I", header, 24)[0] >= 100 + 8 * count
        else:
            is_whole = size > 0
        if not is_whole:
            raise cannot_create(part, _CUT_SHORT)
