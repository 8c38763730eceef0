"""`tilescribe.collect`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..core.feedback import Feedback
from ..core.jobs import collect as job
from ..core.layer.selection import Example
from .arguments import LOGGED, PathLike, choose_area, one_or_more
from .context import current_backend
from .errors import plain_errors


@plain_errors()
def collect(  # noqa: PLR0913
    layer: PathLike,
    name: str,
    query: str | None = None,
    *,
    yes: Example | Iterable[Example] | None = None,
    no: Example | Iterable[Example] | None = None,
    unmark: Example | Iterable[Example] | None = None,
    source: PathLike | None = None,
    top: int = job.OFFERED,
    extent: Sequence[float] | None = None,
    area: PathLike | None = None,
    model: PathLike | None = None,
    feedback: Feedback = LOGGED,
) -> job.CollectSummary:
    """Save yes and no marks for one thing, and rank the other tiles by what those teach.

    Args:
        layer: A GeoPackage that captioning made. The collection is saved in it.
        name: The collection, in any letter case. It is made if it is new.
        query: The words to start from. A new collection with no `yes` starts from its name.
        yes: Tiles that show the thing, as hits or tile ids.
        no: Tiles that do not.
        unmark: Tiles whose marks are taken back.
        source: Another layer, whose collection of this name is applied to this one.
        top: How many tiles to offer.
        extent: Offer and count only the tiles that touch (west, south, east, north).
        area: Offer and count only the tiles that touch the polygons of this vector file.
        model: The folder of the model that made the layer, if it is not bundled.
        feedback: Takes the notices.

    Returns:
        The tiles that are `offered` next, those `found`, and how many are probably `left`.
    """
    backend = current_backend()
    changes = job.Changes(
        query,
        yes=one_or_more(yes),
        no=one_or_more(no),
        unmark=one_or_more(unmark),
        source=None if source is None else backend.open_layer(source),
    )
    within, tiles = choose_area(backend, extent, area), backend.open_layer(layer, model)
    return job.collect(backend, tiles, name, changes, top=top, area=within, feedback=feedback)


@plain_errors()
def delete_collection(layer: PathLike, name: str) -> None:
    """Remove the collection `name`, with all its marks, from the GeoPackage `layer`."""
    backend = current_backend()
    job.delete(backend, backend.open_layer(layer), name)
