"""The formats of an export, and the choice among them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ..errors import StoreError
from . import report, tile_files, training_data
from .batch import ExportBatch


@dataclass(frozen=True)
class Format:
    """A kind of export."""

    label: str
    suffix: str
    write: Callable[[ExportBatch, Path], None]
    needs_ground: bool = False  # Whether it shows imagery, which a row with no geometry lacks.


# Processing knows a format by its place in this list, so add new ones at the end.
FORMATS = {
    "html": Format("HTML report", ".html", report.write_report, True),
    "gpkg": Format("GeoPackage", ".gpkg", tile_files.write_geopackage),
    "geojson": Format("GeoJSON", ".geojson", tile_files.write_geojson),
    "csv": Format("CSV", ".csv", tile_files.write_csv),
    "shp": Format("Shapefile", ".shp", tile_files.write_shapefile),
    "kml": Format("KML", ".kml", tile_files.write_kml),
    "rsicd": Format("Chips with RSICD-style JSON", ".json", training_data.write_rsicd, True),
    "coco": Format("Chips with COCO JSON", ".json", training_data.write_coco, True),
    "parquet": Format("GeoParquet", ".parquet", tile_files.write_parquet),
}
_OTHER_SUFFIXES = {".htm": ".html", ".geoparquet": ".parquet"}


def choose_format(path: Path, name: str | None) -> Format:
    """Return the format of that name, or else the one that `path` ends in."""
    suffix = _OTHER_SUFFIXES.get(path.suffix.lower(), path.suffix.lower())
    if name is None:
        name = next((key for key, known in FORMATS.items() if known.suffix == suffix), None)
    if name is None:
        suffixes = ", ".join(dict.fromkeys(known.suffix for known in FORMATS.values()))
        raise StoreError(
            f"The format of {path.name} is unknown. End its name in one of {suffixes}."
        )
    if (chosen := FORMATS.get(name.lower())) is None:
        raise StoreError(f"There is no format called {name}. Choose one of {', '.join(FORMATS)}.")
    if chosen.suffix in (".gpkg", ".shp") and suffix != chosen.suffix:
        raise StoreError(
            f"A {chosen.label} needs a name ending in {chosen.suffix}. Rename {path.name}."
        )
    return chosen


def file_filters() -> dict[str, str]:
    """Return a file dialog's filter for each format, with the format's name."""
    return {f"{known.label} (*{known.suffix})": name for name, known in FORMATS.items()}
