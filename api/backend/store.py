"""The Store for plain Python: a GeoPackage through pyogrio."""

from __future__ import annotations

import math
import sqlite3
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import nanoarrow as na
import numpy as np
import pyogrio
import shapely
from pyogrio import raw
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio import CRS

from ...core.errors import StoreError, first_line
from ...core.geometry import Polygon
from ...core.layer.attributes import unique_name
from ...core.layer.record import Record
from ...core.layer.schema import FIELDS, METADATA_KEY, TABLE, needs_64_bits
from ...core.layer.store import (
    RECTANGLE_SHARE,
    Table,
    cannot_read,
    cannot_write,
    is_undefined,
    missing_field,
    was_interrupted,
)
from ...core.toolkit import Feature, VectorFile
from .area import to_polygon

GEOMETRY = "geom"
SHAPES_AT_ONCE = 20_000  # A shapely object takes several times the memory of its WKB.
_NUMBER_TYPES: dict[str, type] = {"b": bool, "i": int, "f": float}  # By numpy's kind.
# pyogrio writes binary fields only from Arrow arrays.
_ARROW_TYPES = {
    str: na.string(),
    float: na.float64(),
    int: na.int32(),
    bool: na.bool_(),
    bytes: na.binary(),
}


class PyogrioStore:
    """See `Store`."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def layer_names(self) -> list[str]:
        """List the file's vector layers."""
        with _explaining(self.path, cannot_read):
            if was_interrupted(self.path):
                with closing(sqlite3.connect(self.path)) as file:
                    file.execute("PRAGMA schema_version")
            return [name for name, _ in pyogrio.list_layers(self.path)]

    def create(self, crs_wkt: str, metadata: str, fields: Mapping[str, type] = FIELDS) -> None:
        """Make a new file with an empty tile layer."""
        write_vectors(VectorFile(self.path, "GPKG", crs_wkt, fields, metadata), [])

    def metadata(self) -> str | None:
        """Return the text that `create` kept, if the tile layer has any."""
        items: dict[str, str] = self._info()["layer_metadata"] or {}
        return items.get(METADATA_KEY)

    def crs_wkt(self) -> str:
        """Return the tile layer's CRS, or "" where it has none."""
        crs = self._info()["crs"]
        return str(CRS.from_user_input(crs).to_wkt()) if crs and not is_undefined(crs) else ""

    def fields(self) -> dict[str, type]:
        """Return the type of each field."""
        info = self._info()
        return {
            name: bytes if ogr_type == "OFTBinary" else _NUMBER_TYPES.get(np.dtype(dtype).kind, str)
            for name, dtype, ogr_type in zip(info["fields"], info["dtypes"], info["ogr_types"])
        }

    def read(self, fields: Sequence[str]) -> Table:
        """Read every feature's footprint and some of its fields."""
        with _explaining(self.path, cannot_read):
            layer, fids, wkbs, arrays = raw.read(
                self.path, TABLE, columns=fields, return_fids=True, datetime_as_string=True
            )
        bounds, outlines = _footprints(wkbs)
        del wkbs  # Before the columns are copied, which is when memory peaks.
        columns = {
            name: _to_list(array, np.dtype(dtype))
            for name, dtype, array in zip(layer["fields"], layer["dtypes"], arrays)
        }
        for field in fields:
            if field not in columns:
                raise missing_field(self.path, field)
        return Table(fids.tolist(), columns, bounds, outlines)

    def append(self, records: Sequence[Record]) -> None:
        """Add all the records in one transaction."""
        # pyogrio starts a new file where it cannot open the old one, so make sure that it can.
        if TABLE not in self.layer_names():
            raise cannot_write(self.path, "its tile layer has gone")
        features, kinds = [record.feature for record in records], FIELDS | self.fields()
        given = {name: kinds[name] for _, values in features for name in values}
        _write(self.path, "GPKG", given, features, append=True)

    def delete(self, fids: Sequence[int]) -> None:
        """Remove features. pyogrio cannot, and deleting needs none of GDAL's SQL functions."""
        with _explaining(self.path, cannot_write), closing(sqlite3.connect(self.path)) as db, db:
            db.executemany("DELETE FROM tiles WHERE rowid = ?", [(fid,) for fid in fids])

    def _info(self) -> dict[str, Any]:
        with _explaining(self.path, cannot_read):
            return dict(pyogrio.read_info(self.path, TABLE))


def write_vectors(file: VectorFile, features: Sequence[Feature]) -> None:
    """Create a file of any of GDAL's formats."""
    _write(
        file.path,
        file.driver,
        file.fields,
        features,
        crs=file.crs_wkt or None,
        layer_metadata={METADATA_KEY: file.metadata} if file.metadata else None,
        dataset_options=file.dataset_options,
        layer_options=dict(file.layer_options),
    )


def _to_list(array: np.ndarray, declared: np.dtype) -> list[Any]:
    """Convert a column. A null number arrives as NaN, and makes its whole column floats."""
    values: list[Any] = array.tolist()
    if array.dtype.kind == "f":
        convert = _NUMBER_TYPES[declared.kind]
        return [None if math.isnan(value) else convert(value) for value in values]
    if array.dtype.kind == "M":
        return [None if date is None else date.isoformat() for date in values]
    return values


def _footprints(wkbs: np.ndarray) -> tuple[np.ndarray, dict[int, Polygon]]:
    """Return the (features, 4) bounds, and the outlines of those that are not rectangles."""
    bounds, outlines = np.empty((len(wkbs), 4)), {}
    for start in range(0, len(wkbs), SHAPES_AT_ONCE):
        part = slice(start, start + SHAPES_AT_ONCE)
        shapes = shapely.from_wkb(wkbs[part], on_invalid="ignore")
        bounds[part] = shapely.bounds(shapes)
        west, south, east, north = bounds[part].T
        reshaped = shapely.area(shapes) < RECTANGLE_SHARE * (east - west) * (north - south)
        for offset in np.flatnonzero(reshaped).tolist():
            if isinstance(shapes[offset], shapely.Polygon):
                outlines[start + offset] = to_polygon(shapes[offset])
    return bounds, outlines


def _write(
    path: Path, driver: str, fields: Mapping[str, type], features: Sequence[Feature], **options: Any
) -> None:
    columns = {}
    for name, kind in fields.items():
        arrow_type = na.int64() if needs_64_bits(name, kind) else _ARROW_TYPES[kind]
        columns[name] = na.c_array([feature.values.get(name) for feature in features], arrow_type)
    geometry_name = unique_name(GEOMETRY, fields)
    columns[geometry_name] = na.c_array([shape.wkb for shape, _ in features], na.binary())
    schema = na.struct({name: column.schema for name, column in columns.items()})
    table = na.c_array_from_buffers(schema, len(features), [None], children=columns.values())
    with _explaining(path, cannot_write):
        pyogrio.write_arrow(
            na.ArrayStream(table),
            path,
            layer=TABLE,
            driver=driver,
            geometry_name=geometry_name,
            geometry_type="Polygon",
            **options,
        )


@contextmanager
def _explaining(path: Path, explain: Callable[[Path, str], StoreError]) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # GDAL's asides, such as that there is no CRS.
            yield
    except (DataSourceError, DataLayerError, sqlite3.Error, OSError) as error:
        raise explain(path, first_line(error)) from error
