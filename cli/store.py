"""The Store for the command line: a GeoPackage through pyogrio."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nanoarrow as na
import pyogrio
from pyogrio import raw
from pyogrio.errors import DataLayerError, DataSourceError

from ..core.errors import StoreError, first_line
from ..core.store import (
    FIELDS,
    LAYER,
    METADATA_KEY,
    Record,
    cannot_read,
    cannot_write,
    missing_field,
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
        with self._explaining(cannot_read):
            return [name for name, _ in pyogrio.list_layers(self.path)]

    def create(self, crs_wkt: str, metadata: str) -> None:
        """Make a new file with an empty tile layer."""
        # Older GDALs, and so older QGISes, warn of any GeoPackage version after 1.2.
        options = {"VERSION": "1.2"}
        self._write(
            [], crs=crs_wkt or None, layer_metadata={METADATA_KEY: metadata}, dataset_options=options
        )

    def metadata(self) -> str | None:
        """The text that `create` kept, if the tile layer has any."""
        with self._explaining(cannot_read):
            return (pyogrio.read_info(self.path, LAYER)["layer_metadata"] or {}).get(METADATA_KEY)

    def append(self, records: Sequence[Record]) -> None:
        """Add all the records in one transaction."""
        # pyogrio starts a new file where it cannot open the old one, so make sure that it can.
        if LAYER not in self.layer_names():
            raise cannot_write(self.path, "its tile layer has gone")
        self._write(records, append=True)

    def read(self, fields: Sequence[str]) -> dict[str, list[Any]]:
        """Whole columns by name, with None for null, and the feature ids under "fid"."""
        with self._explaining(cannot_read):
            layer, fids, _, arrays = raw.read(
                self.path, LAYER, columns=fields, read_geometry=False, return_fids=True
            )
        columns = dict(zip(layer["fields"], arrays))
        for field in fields:
            if field not in columns:
                raise missing_field(self.path, field)
        # A null number arrives as NaN, the one value that differs from itself.
        values = {f: [v if v == v else None for v in columns[f].tolist()] for f in fields}  # noqa: PLR0124
        return {"fid": fids.tolist(), **values}

    def _write(self, records: Sequence[Record], **options: Any) -> None:
        columns = {
            name: na.c_array([record.values.get(name) for record in records], _ARROW_TYPES[kind])
            for name, kind in FIELDS.items()
        }
        columns[GEOMETRY] = na.c_array([record.bounds.wkb for record in records], na.binary())
        schema = na.struct({name: column.schema for name, column in columns.items()})
        table = na.c_array_from_buffers(schema, len(records), [None], children=columns.values())
        with self._explaining(cannot_write):
            pyogrio.write_arrow(
                na.ArrayStream(table),
                self.path,
                layer=LAYER,
                driver="GPKG",
                geometry_name=GEOMETRY,
                geometry_type="Polygon",
                **options,
            )

    @contextmanager
    def _explaining(self, explain: Callable[[Path, str], StoreError]) -> Iterator[None]:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # GDAL's asides, such as that there is no CRS.
                yield
        except (DataSourceError, DataLayerError, OSError) as error:
            raise explain(self.path, first_line(error)) from error
