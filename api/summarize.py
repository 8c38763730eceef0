"""`tilescribe.summarize`."""

from __future__ import annotations

from pathlib import Path

from ..core.feedback import Feedback
from ..core.jobs import summarize as job
from ..core.vector_files import read_vectors
from ..core.zones.summary import Summary
from .arguments import LOGGED, PathLike
from .context import current_backend
from .errors import plain_errors


@plain_errors()
def summarize(
    layer: PathLike,
    output: PathLike | None = None,
    *,
    zones: PathLike | None = None,
    subject: str | None = None,
    title: str = "",
    raster: PathLike | None = None,
    overwrite: bool = False,
    feedback: Feedback = LOGGED,
) -> Summary:
    """Sum the themes, tags and collections of a tile layer in each zone.

    Args:
        layer: A GeoPackage that captioning made.
        output: A .gpkg, .geojson, .csv or .shp file to write, or an .html report.
        zones: A vector file of polygons, in any CRS. By default the whole layer is one zone.
        subject: The tag, theme or collection that the report and the style are about.
        title: The report's title.
        raster: The imagery or its folder, for a report, if it has moved away from the layer.
        overwrite: Replace an output that exists.
        feedback: Takes the progress.

    Returns:
        The figures. It has a len(), and yields each zone's fields as a dictionary.
    """
    backend = current_backend()
    tiles = backend.open_layer(layer)
    return job.summarize(
        backend,
        tiles,
        None if zones is None else read_vectors(backend.toolkit, zones, polygons=True),
        None if output is None else Path(output),
        subject=subject,
        title=title,
        rasters=backend.find_rasters(tiles.settings.sources, raster),
        overwrite=overwrite,
        feedback=feedback,
    )
