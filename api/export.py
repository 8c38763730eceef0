"""`tilescribe.export`."""

from __future__ import annotations

from pathlib import Path

from ..core.export.batch import Framing
from ..core.feedback import Feedback
from ..core.jobs import export as job
from ..core.jobs.collect import members
from ..core.layer.hits import Hits
from .arguments import LOGGED, PathLike
from .context import current_backend
from .errors import plain_errors
from .search import search


@plain_errors()
def export(
    tiles: Hits | PathLike,
    output: PathLike,
    *,
    collection: str | None = None,
    format: str | None = None,
    title: str = "",
    raster: PathLike | None = None,
    overwrite: bool = False,
    feedback: Feedback = LOGGED,
) -> job.ExportSummary:
    """Write tiles as a vector file, as training data or as an HTML report.

    Args:
        tiles: What `search` found in one layer, or a GeoPackage for all its tiles.
        output: The file to write. For "rsicd" and "coco" it may be a folder.
        collection: Only the tiles that are marked yes in the collection of this name.
        format: "html", "gpkg", "geojson", "csv", "shp", "kml", "parquet", "rsicd" or "coco".
            By default, what the output's name ends in.
        title: The heading of an HTML report.
        raster: The imagery or its folder, if it has moved away from the layer.
        overwrite: Replace an output that exists.
        feedback: Takes the progress and the notices.

    Returns:
        How many tiles were written, and any limit of the format that they met.
    """
    backend, hits = current_backend(), tiles if isinstance(tiles, Hits) else search(tiles)
    framing = Framing(title)
    if collection is not None:
        hits, framing = members(backend, hits, collection, title)
    return job.export(
        backend,
        hits,
        Path(output),
        format_name=format,
        framing=framing,
        rasters=backend.find_rasters(job.layer_to_export(hits).settings.sources, raster),
        overwrite=overwrite,
        feedback=feedback,
    )
