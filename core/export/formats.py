"""Chooses the format of an export, and writes it whole or not at all."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from ..captioning.output import check_writable, is_same_file, replace_file
from ..errors import StoreError
from ..layer.store import Record
from ..search.ranking import Hit
from . import report, training_data, vectors
from .job import Job


@dataclass(frozen=True)
class Format:
    """A kind of export."""

    label: str
    suffix: str
    write: Callable[[Job, Path], None]


FORMATS = {
    "html": Format("HTML report", ".html", report.write_report),
    "gpkg": Format("GeoPackage", ".gpkg", vectors.write_geopackage),
    "geojson": Format("GeoJSON", ".geojson", vectors.write_geojson),
    "csv": Format("CSV", ".csv", vectors.write_csv),
    "shp": Format("Shapefile", ".shp", vectors.write_shapefile),
    "kml": Format("KML", ".kml", vectors.write_kml),
    "rsicd": Format("Chips with RSICD-style JSON", ".json", training_data.write_rsicd),
    "coco": Format("Chips with COCO JSON", ".json", training_data.write_coco),
}


def scored_records(hits: Iterable[Hit]) -> list[Record]:
    """The hits' tiles, each with its score if it has one."""
    records = []
    for hit in hits:
        records.append(hit.record)
        if hit.score is not None:
            records[-1].values["score"] = hit.score
    return records


def export(job: Job, path: Path, format_name: str | None = None, *, overwrite: bool = False) -> str:
    """Write `job` in the named format, or in the one that `path` ends in. Returns a summary."""
    chosen = _choose(path, format_name)
    if not job.records:
        raise StoreError("There are no tiles to export. Widen the query or the selection.")
    check_writable(path)
    _check_replaceable(job, path, overwrite)
    try:
        with tempfile.TemporaryDirectory(prefix=".tilescribe-", dir=path.parent) as folder:
            drafts, old = Path(folder) / "new", Path(folder) / "old"
            drafts.mkdir()
            old.mkdir()
            chosen.write(job, drafts / path.name)
            moves = {draft: path.with_name(draft.name) for draft in drafts.iterdir()}
            for target in moves.values():
                _check_replaceable(job, target, overwrite)
            for draft, target in moves.items():
                if target.is_dir():
                    target.replace(old / target.name)
                replace_file(draft, target)
    except OSError as error:
        raise StoreError(
            f"{path} cannot be written ({error.strerror}). "
            "Check that the disk has room and that no program has it open."
        ) from error
    count = f"{len(job.records):,} tile{'s' * (len(job.records) != 1)}"
    return " ".join([f"Exported {count} to {path}.", *job.notices])


def _choose(path: Path, name: str | None) -> Format:
    suffix = {".htm": ".html"}.get(path.suffix.lower(), path.suffix.lower())
    if name is None:
        name = next((key for key, it in FORMATS.items() if it.suffix == suffix), None)
    if name is None:
        suffixes = ", ".join(dict.fromkeys(it.suffix for it in FORMATS.values()))
        raise StoreError(
            f"The format of {path.name} is unknown. End its name in one of {suffixes}."
        )
    chosen = FORMATS[name]
    if name in ("gpkg", "shp") and suffix != chosen.suffix:
        raise StoreError(
            f"A {chosen.label} needs a name ending in {chosen.suffix}. Rename {path.name}."
        )
    return chosen


def _check_replaceable(job: Job, path: Path, overwrite: bool) -> None:
    if not path.exists():
        return
    inputs = [
        job.tiles.path,
        *(Path(source["address"]) for source in job.tiles.settings["sources"]),
    ]
    if any(is_same_file(path, file) for file in inputs):
        raise StoreError(f"{path} is what the export is made from. Choose another name.")
    if path.is_dir():
        files = [file for file in path.rglob("*") if file.is_file()]
        if not files:
            return
        if not all(
            f.match("tile_*.p[ng][gw]*") or f.name == training_data.JSON_NAME for f in files
        ):
            raise StoreError(f"The folder {path} holds other files. Choose a new folder.")
    if not overwrite:
        raise StoreError(f"{path} already exists. Overwrite it, or choose another name.")
