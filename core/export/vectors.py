"""Tiles as GeoPackage, GeoJSON, KML, Shapefile and CSV."""

from __future__ import annotations

import csv
import html
import json
from pathlib import Path
from typing import Any

from ..errors import StoreError
from ..layer.store import FIELDS, Record
from .job import Job, VectorFile

SHAPEFILE_TEXT_BYTES = 254
SHAPEFILE_NAMES = {"resolution_m": "res_m", "model_caption": "model_capt"}  # Ten letters at most.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_geopackage(job: Job, path: Path) -> None:
    """A tile layer like the original, so it can be searched too."""
    fields = _fields(job) | {"embedding": bytes}
    settings = json.dumps(job.tiles.settings | {"earlier_reviews": {}})
    file = VectorFile(path, "GPKG", job.tiles.crs_wkt, fields, settings)
    job.toolkit.write_vectors(file, job.records)


def write_geojson(job: Job, path: Path) -> None:
    """GeoJSON in WGS 84, as RFC 7946 asks."""
    file = VectorFile(path, "GeoJSON", _crs(job), _fields(job), None, {"RFC7946": "YES"})
    job.toolkit.write_vectors(file, job.records)


def write_kml(job: Job, path: Path) -> None:
    """KML. Viewers show a description as HTML, so the caption there is escaped."""
    records = [
        Record(
            record.bounds,
            record.values
            | {
                "Name": record.values["tile_id"],
                "Description": html.escape(record.values["caption"] or "No caption"),
            },
        )
        for record in job.records
    ]
    fields = {"Name": str, "Description": str, **_fields(job)}
    job.toolkit.write_vectors(VectorFile(path, "KML", _crs(job), fields), records)


def write_shapefile(job: Job, path: Path) -> None:
    """A Shapefile, with a notice of each limit of the format that it meets."""
    fields = _fields(job)
    records, cut = [], 0
    for record in job.records:
        values = {name: _fit_shapefile(record.values[name]) for name in fields}
        cut += any(values[name] != record.values[name] for name in values if fields[name] is str)
        records.append(
            Record(record.bounds, {SHAPEFILE_NAMES.get(n, n): v for n, v in values.items()})
        )
    fields = {SHAPEFILE_NAMES.get(name, name): kind for name, kind in fields.items()}
    file = VectorFile(
        path, "ESRI Shapefile", job.tiles.crs_wkt, fields, None, {"ENCODING": "UTF-8"}
    )
    job.toolkit.write_vectors(file, records)
    if cut:
        job.notices.append(
            f"A Shapefile holds {SHAPEFILE_TEXT_BYTES} bytes of text in a field, so the caption "
            f"was cut short in {cut:,} of the tiles. GeoPackage keeps it whole."
        )


def write_csv(job: Job, path: Path) -> None:
    """A table with each tile's centre and outline, in WGS 84 if the layer has a CRS."""
    fields, crs_wkt = _fields(job), job.tiles.crs_wkt
    points = [p for record in job.records for p in (record.bounds.centre, *record.bounds.ring)]
    places = iter(job.toolkit.to_lon_lat(crs_wkt, points) if crs_wkt else points)
    with path.open("w", newline="", encoding="utf-8-sig") as file:  # Excel needs the mark.
        table = csv.writer(file)
        table.writerow([*fields, *(("lon", "lat") if crs_wkt else ("x", "y")), "WKT"])
        for record, (centre, *ring) in zip(job.records, zip(*[places] * 6)):
            outline = ",".join(f"{x:.7f} {y:.7f}" for x, y in ring)
            values = [_inert(record.values[name]) for name in fields]
            table.writerow([*values, *(round(c, 7) for c in centre), f"POLYGON (({outline}))"])


def _fields(job: Job) -> dict[str, type]:
    fields = {name: kind for name, kind in FIELDS.items() if kind is not bytes}
    return fields | {"score": float} if "score" in job.records[0].values else fields


def _crs(job: Job) -> str:
    if not job.tiles.crs_wkt:
        raise StoreError(
            f"{job.tiles.path.name} has no CRS, and this format needs longitudes and latitudes. "
            "Choose GeoPackage, Shapefile or CSV."
        )
    return job.tiles.crs_wkt


def _fit_shapefile(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return value.encode()[:SHAPEFILE_TEXT_BYTES].decode(errors="ignore")


def _inert(value: Any) -> Any:
    """A spreadsheet takes a cell that starts with an apostrophe for text, not a formula."""
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
