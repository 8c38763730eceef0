"""The Store for plain Python: a GeoPackage through pyogrio."""

from __future__ import annotations

import math
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from itertools import chain
from pathlib import Path
from typing import Any

import nanoarrow as na
import numpy as np
import pyogrio
import shapely
from nanoarrow.ipc import StreamWriter
from pyogrio import raw
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio import CRS

from ...core.errors import StoreError, first_line
from ...core.geometry import Polygon
from ...core.layer import geopackage
from ...core.layer.attributes import unique_name
from ...core.layer.record import Record
from ...core.layer.schema import FIELDS, METADATA_KEY, TABLE, needs_64_bits
from ...core.layer.store import (
    RECTANGLE_SHARE,
    Table,
    as_outline,
    cannot_create,
    cannot_read,
    cannot_write,
    is_undefined,
    missing_field,
    not_a_tile_layer,
    not_text,
    was_interrupted,
)
from ...core.shapes import POLYGON, Shape
from ...core.toolkit import Feature, VectorFile, batched, in_type
from .paths import literal

GEOMETRY = "geom"
ROWS_AT_ONCE = 10_000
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

    def __init__(self, path: Path, table: str = TABLE) -> None:
        self.path, self.table = path, table

    def layer_names(self) -> list[str]:
        """List the file's vector layers."""
        if was_interrupted(self.path):
            with geopackage.reading(self.path) as file:
                file.tables()
        with _opening(self.path, cannot_read) as path:
            return [name for name, _ in pyogrio.list_layers(path)]

    def create(
        self,
        crs_wkt: str,
        metadata: str,
        fields: Mapping[str, type] = FIELDS,
        geometry_type: str = POLYGON,
    ) -> None:
        """Make a new file with an empty tile layer."""
        file = VectorFile(self.path, "GPKG", crs_wkt, fields, metadata, {}, geometry_type)
        write_vectors(file, [])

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
        return _kinds(self._info(), {"OFTBinary": bytes})

    def read(self, fields: Sequence[str]) -> Table:
        """Read every feature's footprint and some of its fields."""
        with _opening(self.path, cannot_read) as path:
            layer, fids, wkbs, arrays = raw.read(
                path, self.table, columns=fields, return_fids=True, datetime_as_string=True
            )
        if wkbs is None:
            raise not_a_tile_layer(self.path)
        bounds, outlines = _footprints(wkbs)
        del wkbs  # Before the columns are copied, which is when memory peaks.
        columns = {
            name: _to_list(array, np.dtype(dtype))
            for name, dtype, array in zip(layer["fields"], layer["dtypes"], arrays)
        }
        for field in fields:
            if field not in columns:
                raise missing_field(self.path, field)
        for name, dtype, array in zip(layer["fields"], layer["dtypes"], arrays):
            if dtype == "int64" and array.dtype.kind == "f" and (abs(array) >= 2**53).any():
                with geopackage.reading(self.path) as file:  # A float has rounded these integers.
                    columns[name] = [*map(file.column(self.table, name).get, fids.tolist())]
        return Table(fids.tolist(), columns, bounds, outlines)

    def append(self, records: Sequence[Record]) -> None:
        """Add all the records in one transaction."""
        geopackage.wait_for_turn(self.path)
        # pyogrio starts a new file where it cannot open the old one, so make sure that it can.
        if TABLE not in self.layer_names():
            raise cannot_write(self.path, "its tile layer has gone")
        info = self._info()
        features = [*in_type((record.feature for record in records), info["geometry_type"])]
        kinds = FIELDS | _kinds(info, {"OFTBinary": bytes, "OFTDate": date})
        given = dict.fromkeys(chain.from_iterable(values for _, values in features))
        table = _to_table({name: kinds[name] for name in given}, features)
        with _opening(self.path, cannot_write) as path, _waiting_for_readers():
            _write(
                na.ArrayStream(table),
                path,
                layer=TABLE,
                driver="GPKG",
                append=True,
                geometry_type=POLYGON,
            )

    def _info(self) -> dict[str, Any]:
        with _opening(self.path, cannot_read) as path:
            return dict(pyogrio.read_info(path, self.table))


def write_vectors(file: VectorFile, features: Iterable[Feature]) -> None:
    """Create a file of any of GDAL's formats.

    pyogrio takes one Arrow stream, which nanoarrow can read from a file but not from a generator.
    """
    with (
        _opening(file.path, cannot_create) as path,
        tempfile.TemporaryFile(dir=file.path.parent) as spool,
    ):
        with StreamWriter.from_writable(spool) as writer:
            for rows in chain([[]], batched(in_type(features, file.geometry_type), ROWS_AT_ONCE)):
                writer.write_array(_to_table(file.fields, rows))
        spool.seek(0)
        _write(
            na.ArrayStream.from_readable(spool),
            path,
            driver=file.driver,
            crs=file.crs_wkt or None,
            layer_metadata={METADATA_KEY: file.metadata} if file.metadata else None,
            dataset_options=file.dataset_options,
            layer_options=dict(file.layer_options),
            geometry_type=file.geometry_type,
            layer=file.layer,
        )


def _kinds(info: Mapping[str, Any], special: Mapping[str, type]) -> dict[str, type]:
    """Return each field's type: the `special` one for its type in OGR, a number's, or else text."""
    return {
        name: special.get(ogr_type) or _NUMBER_TYPES.get(np.dtype(dtype).kind, str)
        for name, dtype, ogr_type in zip(info["fields"], info["dtypes"], info["ogr_types"])
    }


def _to_arrow(name: str, kind: type, values: list[Any]) -> Any:
    if kind is date:  # GDAL parses text into a time stamp, but not into a date.
        days = [text and int(np.datetime64(text[:10], "D").astype(int)) for text in values]
        stored = na.c_array(days, na.int32())
        return na.c_array_from_buffers(na.date32(), len(days), list(stored.view().buffers))
    return na.c_array(values, na.int64() if needs_64_bits(name, kind) else _ARROW_TYPES[kind])


def _to_list(array: np.ndarray, declared: np.dtype) -> list[Any]:
    """Convert a column. A null number arrives as NaN, and makes its whole column floats."""
    values: list[Any] = array.tolist()
    if array.dtype.kind == "f":
        convert = _NUMBER_TYPES[declared.kind]
        return [None if math.isnan(value) else convert(value) for value in values]
    if array.dtype.kind == "M":
        return [None if day is None else day.isoformat() for day in values]
    return values


def _footprints(wkbs: np.ndarray) -> tuple[np.ndarray, dict[int, Polygon | Shape]]:
    """Return the (features, 4) bounds, and the outlines of those that are not rectangles."""
    bounds, outlines = np.empty((len(wkbs), 4)), {}
    for start in range(0, len(wkbs), SHAPES_AT_ONCE):
        part = slice(start, start + SHAPES_AT_ONCE)
        shapes = shapely.from_wkb(wkbs[part], on_invalid="ignore")
        bounds[part] = shapely.bounds(shapes)
        west, south, east, north = bounds[part].T
        reshaped = shapely.area(shapes) < RECTANGLE_SHARE * (east - west) * (north - south)
        reshaped |= shapely.get_num_geometries(shapes) > 1
        for offset in np.flatnonzero(reshaped).tolist():
            shape = Shape.from_wkb(shapely.to_wkb(shapes[offset], output_dimension=2))
            if shape and shape.kind == POLYGON:
                outlines[start + offset] = as_outline(shape)
    return bounds, outlines


def _to_table(fields: Mapping[str, type], features: Sequence[Feature]) -> Any:
    """Return an Arrow array with a column for each field, and last of all the geometry."""
    columns = {
        name: _to_arrow(name, kind, [feature.values.get(name) for feature in features])
        for name, kind in fields.items()
    }
    wkbs = [shape.wkb if shape else None for shape, _ in features]
    columns[unique_name(GEOMETRY, fields)] = na.c_array(wkbs, na.binary())
    schema = na.struct({name: column.schema for name, column in columns.items()})
    return na.c_array_from_buffers(schema, len(features), [None], children=columns.values())


def _write(tables: na.ArrayStream, path: Path, **options: Any) -> None:
    pyogrio.write_arrow(tables, path, geometry_name=tables.schema.fields[-1].name, **options)


@contextmanager
def _opening(path: Path, explain: Callable[[Path, str], StoreError]) -> Iterator[Path]:
    """Yield the path to give pyogrio, and turn its errors into ours."""
    try:
        with warnings.catch_warnings(), literal(path) as alias:
            warnings.simplefilter("ignore")  # GDAL's asides, such as that there is no CRS.
            yield alias
    except UnicodeDecodeError as error:
        raise not_text(path) from error
    except (DataSourceError, DataLayerError, OSError, ValueError) as error:
        raise explain(path, first_line(error)) from error


@contextmanager
def _waiting_for_readers() -> Iterator[None]:
    pyogrio.set_gdal_config_options({geopackage.GDAL_WAIT_OPTION: geopackage.WAIT_SECONDS * 1000})
    try:
        yield
    finally:
        pyogrio.set_gdal_config_options({geopackage.GDAL_WAIT_OPTION: None})
