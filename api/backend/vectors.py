"""Reads a user's vector file through pyogrio."""

from __future__ import annotations

import json
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pyogrio import list_layers, raw, read_info
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio import CRS

from ...core.errors import first_line
from ...core.layer.store import is_undefined
from ...core.shapes import Shape
from ...core.toolkit import (
    CSV_OPTIONS,
    PLAIN_KEYS,
    UserFeature,
    Value,
    Vectors,
    decode_text,
    not_vectors,
)
from .paths import literal

_KINDS: dict[str, type] = {
    "OFTInteger": int,
    "OFTInteger64": int,
    "OFTReal": float,
    "OFTBinary": bytes,
}


def layer_names(path: Path) -> list[str]:
    """List the layers that have geometry."""
    with _opening(path) as alias:
        return [name for name, kind in list_layers(alias) if kind or _options(path)]


def read_layer(path: Path, name: str) -> Vectors:
    """Read a layer's shapes and fields."""
    with _opening(path) as alias:
        options = {"force_2d": True, "return_fids": True, "datetime_as_string": True}
        try:
            read = raw.read(alias, name, **options, **_options(path))
        except UnicodeDecodeError:
            read = raw.read(alias, name, "cp1252", **options, **_options(path))
        key = read_info(alias, name, read[0]["encoding"])["fid_column"]
        about, fids, wkbs, arrays = read
        arrays = [
            _exact(alias, name, field, fids) if _is_rounded(array, dtype) else array
            for field, dtype, array in zip(about["fields"], about["dtypes"], arrays)
        ]
    names = about["fields"].tolist()
    kinds = [
        bool if dtype == "bool" else _KINDS.get(ogr_type, str)
        for dtype, ogr_type in zip(about["dtypes"], about["ogr_types"])
    ]
    columns = [
        [_value(cell, kind) for cell in array.tolist()] for array, kind in zip(arrays, kinds)
    ]
    if about["encoding"] == "ISO-8859-1":  # What pyogrio assumes where a file states none.
        names, *columns = ([_recoded(cell) for cell in cells] for cells in (names, *columns))
    if key.lower() not in PLAIN_KEYS and key not in names:
        names, kinds, columns = [key, *names], [int, *kinds], [fids.tolist(), *columns]
    features = [
        UserFeature(Shape.from_wkb(wkb), dict(zip(names, values)))
        for wkb, *values in zip(() if wkbs is None else wkbs, *columns)
    ]
    crs = about["crs"]
    crs_wkt = CRS.from_user_input(crs).to_wkt() if crs and not is_undefined(crs) else ""
    return Vectors(crs_wkt, dict(zip(names, kinds)), features, path, name, fids.tolist())


def _is_rounded(array: np.ndarray, declared: str) -> bool:
    """Tell whether a null has made floats of integers that are too long for them."""
    return declared == "int64" and array.dtype.kind == "f" and bool((abs(array) >= 2**53).any())


def _exact(path: Path, name: str, field: str, fids: np.ndarray) -> np.ndarray:
    """Read a field of integers again, without its nulls."""
    where = '"{}" IS NOT NULL'.format(field.replace('"', '""'))
    options = {"columns": [field], "where": where, "read_geometry": False, "return_fids": True}
    _, filled, _, (numbers,) = raw.read(path, name, **options, **_options(path))
    by_fid = dict(zip(filled.tolist(), numbers.tolist()))
    return np.array([*map(by_fid.get, fids.tolist())], dtype=object)


def _options(path: Path) -> dict[str, str]:
    return CSV_OPTIONS if path.suffix.lower() == ".csv" else {}


def _value(cell: Any, kind: type) -> Value:
    """Convert a cell. A null number arrives as NaN, and makes its whole column floats."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return None
    if isinstance(cell, np.ndarray):
        return json.dumps(cell.tolist(), ensure_ascii=False)
    value: Value = kind(cell)
    return value


def _recoded(cell: Any) -> Any:
    return decode_text(cell.encode("latin-1")) if isinstance(cell, str) else cell


@contextmanager
def _opening(path: Path) -> Iterator[Path]:
    try:
        with literal(path) as alias, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # GDAL's asides, such as that a ring is open.
            yield alias
    except (DataSourceError, DataLayerError, ValueError) as error:
        raise not_vectors(path, first_line(error).partition(";")[0].rstrip(".")) from error
