"""`tilescribe.compare`."""

from __future__ import annotations

from pathlib import Path

from ..core.feedback import Feedback
from ..core.jobs import compare as job
from .arguments import LOGGED, PathLike
from .context import current_backend
from .errors import plain_errors


@plain_errors()
def compare(
    before: PathLike,
    after: PathLike,
    output: PathLike,
    *,
    before_raster: PathLike | None = None,
    after_raster: PathLike | None = None,
    pixels: bool = True,
    overwrite: bool = False,
    feedback: Feedback = LOGGED,
) -> job.ChangeSummary:
    """Find what changed between two dates, and write it as a layer that `search` can read.

    Args:
        before: The GeoPackage that captioning made of the earlier date.
        after: That of the later date. Its resolution, extent, CRS and model may differ.
        output: The GeoPackage to write: the later date's tiles, with `change`, `gained` and `lost`.
        before_raster: The earlier imagery or its folder, if it has moved away from its layer.
        after_raster: The same for the later imagery.
        pixels: Compare the imagery too. Meaning alone is quicker, and far less accurate.
        overwrite: Replace an output that exists, unless it holds your reviews.
        feedback: Takes the progress.

    Returns:
        How many tiles were compared and have changed, and notices of what could not be compared.
    """
    backend = current_backend()
    earlier, later = backend.open_layer(before), backend.open_layer(after)
    return job.compare(
        backend,
        earlier,
        later,
        Path(output),
        rasters=(
            backend.find_rasters(earlier.settings.sources, before_raster),
            backend.find_rasters(later.settings.sources, after_raster),
        ),
        pixels=pixels,
        overwrite=overwrite,
        feedback=feedback,
    )
