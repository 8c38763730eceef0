"""`tilescribe.check`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from ..core.feedback import Feedback
from ..core.jobs import check as job
from ..core.vector_files import read_vectors
from ..core.zones.quick_check import SIZE, QuickCheck, parse_answers
from .arguments import LOGGED, PathLike, one_or_more
from .context import current_backend
from .errors import plain_errors


@plain_errors()
def check(  # noqa: PLR0913
    layer: PathLike,
    subject: str,
    *,
    zones: PathLike | None = None,
    yes: str | Iterable[str] = (),
    no: str | Iterable[str] = (),
    unsure: str | Iterable[str] = (),
    size: int = SIZE,
    seed: int | None = None,
    sheet: PathLike | None = None,
    raster: PathLike | None = None,
    overwrite: bool = False,
    feedback: Feedback = LOGGED,
) -> QuickCheck:
    """Judge a random sample of tiles, for an estimate that the model's errors do not bias.

    The first call draws the sample. Later ones save answers for it, in the layer's file.

    Args:
        layer: A GeoPackage that captioning made.
        subject: A tag, a theme or a collection. "theme:water" settles which is meant.
        zones: A vector file of polygons to draw within. By default the whole layer.
        yes: The drawn tiles that show the subject, by their labels or their tile ids.
        no: Those that do not.
        unsure: Those for which it cannot be told.
        size: How many tiles the sample is to have in all.
        seed: Another than the latest sample's draws a new one. The first has 0.
        sheet: An HTML file to write, with pictures of the tiles to judge next.
        raster: The imagery or its folder, for the sheet, if it has moved away from the layer.
        overwrite: Replace a sheet that exists.
        feedback: Takes the progress and the notices.

    Returns:
        The check: `waiting` lists the tiles to judge next, and `result` has the estimate.
    """
    backend = current_backend()
    tiles = backend.open_layer(layer)
    return job.check(
        backend,
        tiles,
        subject,
        None if zones is None else read_vectors(backend.toolkit, zones, polygons=True),
        answers=parse_answers(yes=one_or_more(yes), no=one_or_more(no), unsure=one_or_more(unsure)),
        size=size,
        seed=seed,
        sheet=None if sheet is None else Path(sheet),
        rasters=backend.find_rasters(tiles.settings.sources, raster),
        overwrite=overwrite,
        feedback=feedback,
    )
