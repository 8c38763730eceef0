"""Tiles as GeoPackage, GeoJSON, KML, Shapefile and CSV."""

from __future__ import annotations

import csv
import html
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ..addresses import redact
from ..errors import StoreError
from ..geometry import WGS84, Point, wrap_longitudes
from ..layer.attributes import Attributes, cut_to_bytes, unique_name
from ..toolkit import Feature, Value, VectorFile
from .batch import ExportBatch
from .completeness import check_ending, check_shapefile, seal_geopackage

SHAPEFILE_NAME_BYTES, SHAPEFILE_TEXT_BYTES = 10, 254
SHAPEFILE_NAMES = {
    "resolution_m": "res_m",
    "model_caption": "model_capt",
    "model_theme": "model_them",
}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


def write_geopackage(batch: ExportBatch, path: Path) -> None:
    """Write a tile layer like the original, which can be searched too."""
    fields, features = _features(batch, binary=True, reserved=("fid", "geom"))
    own = batch.layer.settings
    sources = tuple(replace(source, address=redact(source.address)) for source in own.sources)
    settings = replace(
        own, sources=sources, earlier_reviews={}, earlier_values={}, earlier_images={}
    )
    file = VectorFile(path, "GPKG", batch.layer.crs_wkt, fields, settings.to_json())
    batch.toolkit.write_vectors(file, features)
    seal_geopackage(path)


def write_geojson(batch: ExportBatch, path: Path) -> None:
    """Write GeoJSON in WGS 84, as RFC 7946 asks."""
    fields, features = _features(batch)
    file = VectorFile(path, "GeoJSON", _required_crs(batch), fields, None, {"RFC7946": "YES"})
    batch.toolkit.write_vectors(file, features)
    check_ending(path, b"\n]\n}")


def write_kml(batch: ExportBatch, path: Path) -> None:
    """Write KML. Viewers show a description as HTML, so the caption there is escaped."""
    labels = {"Name": str, "Description": str}
    fields, features = _features(batch, reserved=labels)
    placemarks = []
    for footprint, values in features:
        description = html.escape(str(values["caption"] or "No caption"))
        placemarks.append(
            Feature(footprint, {"Name": values["tile_id"], "Description": description, **values})
        )
    file = VectorFile(path, "KML", _required_crs(batch), {**labels, **fields})
    batch.toolkit.write_vectors(file, placemarks)
    check_ending(path, b"</kml>")


def write_shapefile(batch: ExportBatch, path: Path) -> None:
    """Write a Shapefile, with a notice of each limit of the format that it meets."""
    fields, features = _features(batch)
    names: dict[str, str] = {}
    for name in fields:
        wanted = SHAPEFILE_NAMES.get(name, name)
        names[name] = unique_name(wanted, names.values(), SHAPEFILE_NAME_BYTES)
    _note_renamed(batch, {old: new for old, new in names.items() if old not in SHAPEFILE_NAMES})
    fitted, cut_count = [], 0
    for footprint, values in features:
        short = {name: _fit_shapefile(value) for name, value in values.items()}
        cut_count += short != values
        fitted.append(Feature(footprint, {names[name]: value for name, value in short.items()}))
    fields = {names[name]: kind for name, kind in fields.items()}
    options = {"ENCODING": "UTF-8"}
    file = VectorFile(path, "ESRI Shapefile", batch.layer.crs_wkt, fields, None, options)
    batch.toolkit.write_vectors(file, fitted)
    check_shapefile(path, len(fitted))
    if cut_count:
        batch.notices.append(
            f"A Shapefile holds {SHAPEFILE_TEXT_BYTES} bytes of text in a field, so text was cut "
            f"short in {cut_count:,} of the tiles. GeoPackage keeps it whole."
        )


def write_csv(batch: ExportBatch, path: Path) -> None:
    """Write a table with each tile's centre and outline, in WGS 84 if the layer has a CRS."""
    crs_wkt = batch.layer.crs_wkt
    place_columns = ("lon", "lat", "WKT") if crs_wkt else ("x", "y", "WKT")
    fields, features = _features(batch, reserved=place_columns)
    points: list[Point] = []
    for footprint, _ in features:
        points += [footprint.bounds.centre, *(point for ring in footprint.rings for point in ring)]
    places = iter(batch.toolkit.reproject(points, crs_wkt, WGS84) if crs_wkt else points)
    with path.open("w", newline="", encoding="utf-8-sig") as file:  # Excel needs the mark.
        table = csv.writer(file)
        table.writerow([*map(_inert, fields), *place_columns])
        for footprint, values in features:
            own = list(islice(places, 1 + sum(map(len, footprint.rings))))
            corners = iter(wrap_longitudes(own) if crs_wkt else own)
            centre = [round(coordinate, 7) for coordinate in next(corners)]
            outline = _wkt([list(islice(corners, len(ring))) for ring in footprint.rings])
            table.writerow([*map(_inert, values.values()), *centre, outline])


def _features(
    batch: ExportBatch, *, binary: bool = False, reserved: Collection[str] = ()
) -> tuple[dict[str, type], list[Feature]]:
    scored = batch.hits.scores is not None
    attributes = Attributes(batch.layer, scored=scored, binary=binary, reserved=reserved)
    _note_renamed(batch, attributes.renamed)
    return attributes.fields, [attributes.feature(hit.position, hit.score) for hit in batch.hits]


def _note_renamed(batch: ExportBatch, names: Mapping[str, str]) -> None:
    batch.notices.extend(
        f"The field {old} is exported as {new}." for old, new in names.items() if old != new
    )


def _required_crs(batch: ExportBatch) -> str:
    if not batch.layer.crs_wkt:
        raise StoreError(
            f"{batch.layer.path.name} has no CRS, and this format needs longitudes and latitudes. "
            "Choose GeoPackage, Shapefile or CSV."
        )
    return batch.layer.crs_wkt


def _wkt(rings: Sequence[Sequence[Point]]) -> str:
    texts = (",".join(f"{x:.7f} {y:.7f}" for x, y in ring) for ring in rings)
    return f"POLYGON (({'),('.join(texts)}))"


def _fit_shapefile(value: Value) -> Value:
    return cut_to_bytes(value, SHAPEFILE_TEXT_BYTES) if isinstance(value, str) else value


def _inert(value: Value) -> Value:
    """Keep text from running as a formula: a spreadsheet takes a leading apostrophe for text."""
    if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
