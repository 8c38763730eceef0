"""Sum the themes, tags and collections of a tile layer over the user's zones."""

from __future__ import annotations

from pathlib import Path

from ..backend import Backend
from ..export import zone_files, zone_report
from ..export.report_pictures import ReportPictures
from ..feedback import SILENT, Feedback
from ..layer.hits import Hits
from ..layer.pictures import Whereabouts
from ..layer.tile_layer import TileLayer
from ..toolkit import Vectors
from ..zones.draws import read_draws
from ..zones.earth import areas_m2 as true_areas_m2
from ..zones.earth import over_layer
from ..zones.ground import Ground, footprints
from ..zones.overlay import SCALE_SLACK, Overlay
from ..zones.quick_check import answered_checks
from ..zones.subjects import NO_CAPTION, Subjects
from ..zones.summary import Summary
from .collect import collection_chances
from .export import destination_for


def summarize(  # noqa: PLR0913
    backend: Backend,
    layer: TileLayer,
    zones: Vectors | None = None,
    output: Path | None = None,
    *,
    subject: str | None = None,
    title: str = "",
    rasters: Whereabouts | None = None,
    overwrite: bool = False,
    feedback: Feedback = SILENT,
) -> Summary:
    """Return the figures for each zone, or for the whole layer, and write them to `output`.

    `subject` is what the report and the GeoPackage's style are about: by default the themes.
    `rasters` is what `Backend.find_rasters` returned.
    """
    subjects = Subjects(layer, collection_chances(backend, layer))
    chosen = subjects.find(subject) if subject else None
    if output:
        suffix = zone_files.suffix_of(output)
        inputs = [zones.path] if zones and zones.path else []
        destination = destination_for(backend, layer, output, overwrite, rasters, inputs)
        destination.check()
    overlay, draws = Overlay(layer, backend.toolkit, zones, feedback), read_draws(layer.path)
    summary = Summary(overlay, subjects, answered_checks(overlay, draws))
    if output:
        with destination.replacing() as draft:
            if suffix == ".html":
                shown = ReportPictures(layer, backend, rasters, summary.notices)
                zone_report.write_report(summary, shown, draft, chosen, title)
            else:
                zone_files.write_zones(summary, backend.toolkit, draft, chosen)
        summary.path = output
    return summary


def area_by_theme(hits: Hits) -> dict[TileLayer, dict[str, float]]:
    """Return for each layer the square metres of each theme among `hits`, largest first.

    Only ground within the selection's area counts, and each piece of it once.
    """
    toolkit, summaries = hits.toolkit, {}
    for layer, own in hits.by_layer().items():
        ground, subjects = Ground(layer, toolkit, own.positions), Subjects(layer, {})
        tiles = footprints(layer, toolkit, own.positions)
        region = tiles.outline
        if hits.area:
            area, crs = toolkit.region(hits.area.polygons), hits.area.crs or layer.crs_wkt
            region = region.within(*over_layer([area], crs, layer, toolkit))
        positions, parts_m2, _ = ground.within(region)
        areas_m2 = {
            theme.name: float(parts_m2 @ subjects.chances(theme)[positions])
            for theme in subjects.themes[:-1]
        }
        whole_m2 = region.area and true_areas_m2([region], layer.crs_wkt, layer, toolkit)[0]
        left_m2 = float(whole_m2 - sum(areas_m2.values()))
        areas_m2[NO_CAPTION.name] = left_m2 * (left_m2 > SCALE_SLACK * whole_m2)
        ranked = sorted(areas_m2.items(), key=lambda theme: -theme[1])
        summaries[layer] = {theme: area_m2 for theme, area_m2 in ranked if area_m2 > 0}
    return summaries
