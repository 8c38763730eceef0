"""A summary of zones, as a vector file or a report."""

from __future__ import annotations

from pathlib import Path

from ..errors import StoreError
from ..layer.replacement import ZONES_TABLE
from ..toolkit import Feature, Toolkit, geometry_types_of
from ..zones.subjects import Subject
from ..zones.summary import Summary
from . import vectors
from .zone_styles import zone_style

FORMATS = {
    ".gpkg": "GeoPackage",
    ".html": "HTML report",
    ".geojson": "GeoJSON",
    ".csv": "CSV",
    ".shp": "Shapefile",
}
_OTHER_SUFFIXES = {".htm": ".html", ".json": ".geojson"}
_METADATA = '{"summary": 1}'


def suffix_of(path: Path) -> str:
    """Return the key in `FORMATS` that `path` ends in. Raises `StoreError`."""
    if (suffix := _OTHER_SUFFIXES.get(path.suffix.lower(), path.suffix.lower())) not in FORMATS:
        raise StoreError(
            f"The format of {path.name} is unknown. End its name in one of {', '.join(FORMATS)}."
        )
    return suffix


def file_filter(first: str = ".gpkg") -> str:
    """Return a file dialog's filters, which begin with that of the suffix `first`."""
    suffixes = sorted(FORMATS, key=lambda suffix: suffix != first)
    return ";;".join(f"{FORMATS[suffix]} (*{suffix})" for suffix in suffixes)


def write_zones(summary: Summary, toolkit: Toolkit, path: Path, subject: Subject | None) -> None:
    """Write each zone with its geometry, its own fields and ours. `subject` sets the style."""
    suffix, overlay = suffix_of(path), summary.overlay
    own = {summary.own_names[name]: kind for name, kind in overlay.zones.fields.items()}
    fields = {name: kind for name, kind in own.items() if kind is not bytes or suffix == ".gpkg"}
    fields |= {column.name: column.kind for column in summary.columns}
    features = [
        Feature(shape, {name: values[name] for name in fields})
        for (shape, _), values in zip(overlay.zones.features, summary)
    ]
    vectors.note_renamed(summary.notices, summary.own_names)
    rows = vectors.Rows(
        toolkit,
        overlay.layer.path.name,
        overlay.crs_wkt,
        fields,
        features,
        geometry_types_of(features),
        summary.notices,
        ZONES_TABLE,
        {column.name: column.short_name for column in summary.columns},
    )
    if suffix == ".gpkg":
        vectors.write_geopackage(rows, path, _METADATA, zone_style(summary, subject))
    elif suffix == ".shp":
        vectors.write_shapefile(rows, path)
        summary.notices.append(
            "A Shapefile cuts names to ten letters. GeoPackage keeps them whole."
        )
    else:
        {".geojson": vectors.write_geojson, ".csv": vectors.write_csv}[suffix](rows, path)
