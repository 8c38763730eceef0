"""Writes GeoParquet through pyarrow, which is optional. Both toolkits use it."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from ..core.errors import StoreError, first_line
from ..core.layer.store import cannot_create
from ..core.toolkit import Embeddings, Feature, VectorFile, batched

GROUP_ROWS = 10_000


def write_geoparquet(
    file: VectorFile,
    features: Iterable[Feature],
    embeddings: Embeddings,
    projjson: dict[str, Any] | None,
) -> None:
    """See `Toolkit.write_parquet`. `projjson` is the file's CRS, as the format states one."""
    try:
        import pyarrow as pa
        from pyarrow import parquet
    except ImportError as error:
        raise StoreError(
            "GeoParquet needs the library pyarrow, which this Python lacks. Run "
            '"pip install tilescribe[parquet]" and export with that, or choose GeoPackage.'
        ) from error
    types = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    geometry_types = [] if file.geometry_type == "Unknown" else [file.geometry_type]
    geometry = {"encoding": "WKB", "geometry_types": geometry_types, "crs": projjson}
    about = {"version": "1.0.0", "primary_column": "geometry", "columns": {"geometry": geometry}}
    fields = [(name, types[kind]) for name, kind in file.fields.items()]
    own = [("embedding", pa.list_(pa.float32())), ("geometry", pa.binary())]
    schema = pa.schema([*fields, *own], {"geo": json.dumps(about)})
    try:
        with file.path.open("wb") as stream, parquet.ParquetWriter(stream, schema) as writer:
            for number, rows in enumerate(batched(features, GROUP_ROWS)):
                columns = {name: [values[name] for _, values in rows] for name in file.fields}
                part = slice(number * GROUP_ROWS, (number + 1) * GROUP_ROWS)
                vectors = [*embeddings(part).astype("f4")]  # Never null, which DuckDB cannot sum.
                wkbs = [shape.wkb if shape else None for shape, _ in rows]
                writer.write_table(
                    pa.table({**columns, "embedding": vectors, "geometry": wkbs}, schema=schema)
                )
    except OSError as error:
        raise cannot_create(file.path, error.strerror or first_line(error)) from error
