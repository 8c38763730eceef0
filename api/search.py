"""`tilescribe.search`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from ..core.feedback import Feedback
from ..core.jobs.select import select
from ..core.layer.hits import Hits
from ..core.layer.selection import Example, Selection
from ..core.search.index import CUT
from .arguments import LOGGED, PathLike, choose_area, one_or_more
from .context import current_backend
from .errors import plain_errors


@plain_errors()
def search(  # noqa: PLR0913
    layers: PathLike | Iterable[PathLike],
    query: str | None = None,
    *,
    top: int | None = None,
    cut: float = CUT,
    like: Example | Iterable[Example] | None = None,
    unlike: Example | Iterable[Example] | None = None,
    tile_ids: str | Iterable[str] | None = None,
    extent: Sequence[float] | None = None,
    area: PathLike | None = None,
    model: PathLike | None = None,
    feedback: Feedback = LOGGED,
) -> Hits:
    """Find tiles by words or by example. With neither, list them all.

    Args:
        layers: One or more GeoPackages that captioning made.
        query: Words, "quoted phrases", OR, and -words to leave out.
        top: Return this many best tiles, however poor, and not only the matches.
        cut: The lowest score that counts as a match, from 0 to 1.
        like: In place of `query`: one or more example tiles, as hits or tile ids.
        unlike: Counter-examples.
        tile_ids: Only these tiles.
        extent: Only the tiles that touch (west, south, east, north), in their layer's CRS.
        area: Only the tiles that touch the polygons of this vector file.
        model: The folder of the model that made the layers, if it is not bundled.
        feedback: Takes the notices, such as of a word that the model does not know.

    Returns:
        The tiles, best first. The filters apply before `top` does.
    """
    backend = current_backend()
    selection = Selection(
        query=query,
        like=one_or_more(like),
        unlike=one_or_more(unlike),
        tile_ids=None if tile_ids is None else one_or_more(tile_ids),
        area=choose_area(backend, extent, area),
        cut=cut,
        top=top,
        area_file=Path(area) if isinstance(area, (str, Path)) else None,
    )
    opened = [backend.open_layer(path, model) for path in one_or_more(layers)]
    distinct = {layer.address.resolve(): layer for layer in opened}
    return select(backend, list(distinct.values()), selection, feedback)
