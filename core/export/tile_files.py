"""Tiles as vector files."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..addresses import redact, short_name
from ..change.report import change_style
from ..imagery.locations import locate
from ..layer.attributes import Attributes
from ..layer.settings import RunSettings, SourceSettings
from ..layer.style import tile_style
from ..toolkit import VectorFile
from . import vectors
from .batch import ExportBatch

SHAPEFILE_NAMES = {
    "resolution_m": "res_m",
    "model_caption": "model_capt",
    "model_theme": "model_them",
}
_WEB = re.compile(r"(?:/vsicurl\w*/)?(?:https?|ftps?)://", re.IGNORECASE)


def write_geopackage(batch: ExportBatch, path: Path) -> None:
    """Write a tile layer like the original, which can be searched too."""
    settings = _for_others(batch.layer.settings)
    style = change_style() if settings.before else tile_style(has_tags=bool(settings.tags))
    vectors.write_geopackage(_rows(batch, binary=True), path, settings.to_json(), style)


def write_geojson(batch: ExportBatch, path: Path) -> None:
    """Write GeoJSON."""
    vectors.write_geojson(_rows(batch), path)


def write_kml(batch: ExportBatch, path: Path) -> None:
    """Write KML, in which a tile is named by its id and described by its caption."""
    labels = ((hit.tile_id, hit.caption or "No caption") for hit in batch.hits)
    vectors.write_kml(_rows(batch), path, labels)


def write_shapefile(batch: ExportBatch, path: Path) -> None:
    """Write a Shapefile."""
    vectors.write_shapefile(_rows(batch), path)


def write_csv(batch: ExportBatch, path: Path) -> None:
    """Write a table."""
    vectors.write_csv(_rows(batch), path)


def write_parquet(batch: ExportBatch, path: Path) -> None:
    """Write GeoParquet in the layer's CRS, with each embedding as a list of floats."""
    rows, positions = _rows(batch).avoiding(("embedding", "geometry")), batch.hits.positions
    file = VectorFile(path, "Parquet", rows.crs_wkt, rows.fields).holding(rows.geometry_types)

    def embeddings(part: slice) -> np.ndarray:
        batch.layer.prefetch(wanted := positions[part].tolist())
        return batch.layer.index.embeddings.fetch(wanted)

    batch.toolkit.write_parquet(file, rows.features, embeddings)


def _rows(batch: ExportBatch, *, binary: bool = False) -> vectors.Rows:
    layer = batch.layer
    attributes = Attributes(layer, scored=batch.hits.scores is not None, binary=binary)
    vectors.note_renamed(batch.notices, attributes.renamed)
    return vectors.Rows(
        batch.toolkit,
        layer.path.name,
        layer.crs_wkt,
        attributes.fields,
        (attributes.exported(hit.position, hit.score) for hit in batch.with_progress()),
        attributes.geometry_types(batch.hits.positions),
        batch.notices,
        short_names=SHAPEFILE_NAMES,
    )


def _for_others(settings: RunSettings) -> RunSettings:
    """Leave out this machine's folders, and the reviews that wait for other tiles."""
    before = settings.before
    return replace(
        settings,
        sources=tuple(map(_without_folders, settings.sources)),
        before=before and replace(before, sources=tuple(map(_without_folders, before.sources))),
        earlier_reviews={},
        earlier_values={},
        earlier_images={},
    )


def _without_folders(source: SourceSettings) -> SourceSettings:
    """Keep a raster's file name, by which it is found in a project or beside the export."""
    location = locate(source.address)
    if location and location.before:  # It lies within an archive or another container.
        address = str(location._replace(path=Path(location.path.name)))
    elif _WEB.match(source.address):
        address = redact(source.address)
    elif source.address.replace("\\", "/").endswith(f"/{source.name}"):
        address = source.name
    else:
        address = short_name(redact(source.address))
    return replace(source, address=address)
