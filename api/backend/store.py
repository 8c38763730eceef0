"""The Store for the command line: a GeoPackage through pyogrio."""

from __future__ import annotations

import math
import sqlite3
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import nanoarrow as na
import pyogrio
from pyogrio import raw
from pyogrio.errors import DataLayerError, DataSourceError
from rasterio import CRS

from ...core.errors import StoreError, first_line
from ...core.export.job import VectorFile
from ...core.geometry import Bounds
from ...core.layer.store import (
    FIELDS,
    LAYER,
    METADATA_KEY,
    Record,
    cannot_read,
    cannot_write,
    is_undefined,
    missing_field,
    was_interrupted,
)

GEOMETRY = "geom"
# pyogrio writes binary fields only from Arrow arrays.
_ARROW_TYPES = {str: na.string(), float: na.float64(), int: na.int32(), bytes: na.binary()}


class PyogrioStore:
    """See `Store`."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def layer_names(self) -> list[str]:
        """The file's vector layers."""
        with _explaining(self.path, cannot_read):
            if was_interrupted(self.path):
                with closing(sqlite3.connect(self.path)) as file:
                    file.execute("PRAGMA schema_version")
            return [name for name, _ in pyogrio.list_layers(self.path)]

    def create(self, crs_wkt: str, metadata: str) -> None:
        """Make a new file with an empty tile layer."""
        write_vectors(VectorFile(self.path, "GPKG", crs_wkt, FIELDS, metadata), [])

    def metadata(self) -> str | None:
        """The text that `create` kept, if the tile layer has any."""
        with _explaining(self.path, cannot_read):
            return (pyogrio.read_info(self.path, LAYER)["layer_metadata"] or {}).get(METADATA_KEY)

    def crs_wkt(self) -> str:
        """The tile layer's CRS, or "" where it has none."""
        with _explaining(self.path, cannot_read):
            crs = pyogrio.read_info(self.path, LAYER)["crs"]
        return CRS.from_user_input(crs).to_wkt() if crs and not is_undefined(crs) else ""

    def delete(self, fids: Sequence[int]) -> None:
        """Remove features. pyogrio cannot, and deleting needs none of GDAL's SQL functions."""
        with (
            _explaining(self.path, cannot_write),
            closing(sqlite3.connect(self.path)) as file,
            file,
        ):
            file.executemany("DELETE FROM tiles WHERE rowid = ?", [(fid,) for fid in fids])

    def append(self, records: Sequence[Record]) -> None:
        """Add all the records in one transaction."""
        # pyogrio starts a new file where it cannot open the old one, so make sure that it can.
        if LAYER not in self.layer_names():
            raise cannot_write(self.path, "its tile layer has gone")
        _write(self.path, "GPKG", FIELDS, records, append=True)

    def read(self, fields: Sequence[str]) -> dict[str, list[Any]]:
        """See `Store.read`."""
        plain = [field for field in fields if field != "bounds"]
        with _explaining(self.path, cannot_read):
            layer, fids, _, arrays = raw.read(
                self.path, LAYER, columns=plain, read_geometry=False, return_fids=True
            )
            columns = {"fid": fids.tolist()}
            if "bounds" in fields:
                edges = pyogrio.read_bounds(self.path, LAYER)[1].T.tolist() if len(fids) else []
                columns["bounds"] = [Bounds(*row) for row in edges]
        for name, array in zip(layer["fields"], arrays):
            # A null number arrives as NaN, and turns a whole column of integers into floats.
            nulls = array.dtype.kind == "f"
            values = array.tolist()
            columns[name] = (
                [None if math.isnan(v) else FIELDS[name](v) for v in values] if nulls else values
            )
        for field in fields:
            if field not in columns:
                raise missing_field(self.path, field)
        return columns


def write_vectors(file: VectorFile, records: Sequence[Record]) -> None:
    """Create a file of any of GDAL's formats."""
    _write(
        file.path,
        file.driver,
        file.fields,
        records,
        crs=file.crs_wkt or None,
        layer_metadata={METADATA_KEY: file.metadata} if file.metadata else None,
        dataset_options=file.dataset_options,
        layer_options=dict(file.layer_options),
    )


def _write(
    path: Path, driver: str, fields: Mapping[str, type], records: Sequence[Record], **options: Any
) -> None:
    columns = {
        name: na.c_array([record.values.get(name) for record in records], _ARROW_TYPES[kind])
        for name, kind in fields.items()
    }
    columns[GEOMETRY] = na.c_array([record.bounds.wkb for record in records], na.binary())
    schema = na.struct({name: column.schema for name, column in columns.items()})
    table = na.c_array_from_buffers(schema, len(records), [None], children=columns.values())
    with _explaining(path, cannot_write):
        pyogrio.write_arrow(
            na.ArrayStream(table),
            path,
            layer=LAYER,
            driver=driver,
            geometry_name=GEOMETRY,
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
