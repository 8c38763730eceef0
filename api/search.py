"""`tilescribe.search` and `tilescribe.overview`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from ..core.backend import Backend
from ..core.errors import QueryError
from ..core.feedback import Feedback
from ..core.jobs.examples import model_is_missing, pictures_of
from ..core.jobs.heat_map import heat_map as write_heat_map
from ..core.jobs.overview import Overview
from ..core.jobs.overview import overview as survey
from ..core.jobs.select import select
from ..core.layer.hits import Hits
from ..core.layer.selection import Example, Picture, Selection
from ..core.layer.tile_layer import TileLayer
from ..core.search.index import CUT
from ..models.folder import find_model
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
    image: PathLike | None = None,
    box: Sequence[float] | None = None,
    tile_ids: str | Iterable[str] | None = None,
    extent: Sequence[float] | None = None,
    area: PathLike | None = None,
    model: PathLike | None = None,
    heat_map: PathLike | None = None,
    overwrite: bool = False,
    feedback: Feedback = LOGGED,
) -> Hits:
    """Find tiles by words, by example or by both. With neither, list them all.

    Args:
        layers: One or more GeoPackages that captioning made.
        query: Such as "houses near water without trees", in any of eleven languages.
        top: Return this many best tiles, whether they match or are only the closest.
        cut: The lowest score that counts as a match, from 0 to 1.
        like: One or more example tiles, as hits or tile ids.
        unlike: Counter-examples.
        image: An example from a file or URL. It runs the model.
        box: An example from the first layer's imagery: (west, south, east, north). It does too.
        tile_ids: Only these tiles.
        extent: Only the tiles that touch (west, south, east, north), in their layer's CRS.
        area: Only the tiles that touch the polygons of this vector file.
        model: The folder of the model that made the layers, if it is not bundled.
        heat_map: Also write every tile's score to this GeoTIFF.
        overwrite: Replace a heat map that exists.
        feedback: Takes the notices, such as of a word that the model does not know.

    Returns:
        The tiles, best first. The filters apply before `top` does.
    """
    backend = current_backend()
    opened = [backend.open_layer(path, model) for path in one_or_more(layers)]
    distinct = [*{layer.address.resolve(): layer for layer in opened}.values()]
    if heat_map and len(distinct) > 1:
        raise QueryError("A heat map shows one layer. Search each by itself.")
    pictures = _pictures(backend, distinct[0], image, box, model, feedback) if distinct else ()
    selection = Selection(
        query=query,
        like=(*one_or_more(like), *pictures),
        unlike=one_or_more(unlike),
        tile_ids=None if tile_ids is None else one_or_more(tile_ids),
        area=choose_area(backend, extent, area),
        cut=cut,
        top=top,
        area_file=Path(area) if isinstance(area, (str, Path)) else None,
    )
    hits = select(backend, distinct, selection, feedback)
    if heat_map:
        write_heat_map(backend, hits, distinct[0], Path(heat_map), overwrite=overwrite)
    return hits


@plain_errors()
def overview(tiles: Hits | PathLike | Iterable[PathLike]) -> Overview:
    """Count the things that some tiles show, and find the most unusual of them.

    Args:
        tiles: What `search` found, or one or more GeoPackages for all their tiles.

    Returns:
        The `counts` of the tags, commonest first, and the tiles as `unusual`, rarest first.
    """
    return survey(tiles if isinstance(tiles, Hits) else search(tiles))


def _pictures(
    backend: Backend,
    layer: TileLayer,
    image: PathLike | None,
    box: Sequence[float] | None,
    folder: PathLike | None,
    feedback: Feedback,
) -> tuple[Picture, ...]:
    area, made = choose_area(backend, box, None), layer.settings
    if not (image or area):
        return ()
    if not (model := find_model(made.embedding_space, folder, identity=made.model)):
        raise model_is_missing()
    rasters = backend.find_rasters(made.sources) if area else None
    return pictures_of(
        backend, layer, model, image=image, box=area, rasters=rasters, feedback=feedback
    )
