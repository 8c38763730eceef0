"""The `search` command."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

import click

from ..api.backend.area import choose_area
from ..api.backend.store import PyogrioStore
from ..core.errors import QueryError
from ..core.search.index import TileIndex
from ..core.search.ranking import Hit, Results, Scope, more_like
from ..core.search.ranking import search as search_words
from ..models.folder import find_query_table
from . import options


# A query may start with a minus, and is then no option.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", metavar="LAYER... QUERY", nargs=-1, required=True)
@options.top
@options.cut
@click.option("--like", multiple=True, metavar="TILE_ID", help="In place of QUERY: an example.")
@click.option("--unlike", multiple=True, metavar="TILE_ID", help="A counter-example.")
@options.extent
@options.area
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each tile.")
@options.table_model
def search(  # noqa: PLR0913
    *,
    arguments: tuple[str, ...],
    top: int | None,
    cut: float,
    like: tuple[str, ...],
    unlike: tuple[str, ...],
    extent: tuple[float, ...] | None,
    area: Path | None,
    as_json: bool,
    model: str | None,
) -> None:
    """Print the tiles that match QUERY, best first.

    QUERY is one argument. It may hold "quoted phrases", OR, and -words to leave out.
    """
    by_example = bool(like or unlike)
    layers = arguments if by_example else arguments[:-1]
    for argument in arguments:
        if argument.startswith("--"):
            raise click.NoSuchOption(argument)
    if not layers or not all(Path(it).exists() or Path(it).suffix for it in layers[1:]):
        raise click.UsageError("Give a layer and a query. Put a query of several words in quotes.")
    indexes = [open_index(path, model) for path in dict.fromkeys(map(Path, layers))]
    areas = {i: it for i in indexes if (it := choose_area(extent, area, i.tiles.crs_wkt))}
    scope = Scope(indexes, areas, cut, top)
    if by_example:
        results = more_like(find_tiles(like, indexes), find_tiles(unlike, indexes), scope)
    else:
        results = search_words(arguments[-1], scope)
    for hit in results:
        values = hit.record.values
        line = {"tile_id": values["tile_id"], "score": hit.score, "caption": values["caption"]}
        if len(indexes) > 1:
            line["layer"] = str(hit.index.tiles.path)
        click.echo(
            json.dumps(line) if as_json else "{score:.2f}  {tile_id}  {caption}".format(**line)
        )
    echo_notices(results)
    click.echo(f"{len(results):,} of {sum(len(i.tiles) for i in indexes):,} tiles.", err=True)


def open_index(layer: Path, model: str | None) -> TileIndex:
    """Read a layer for search. `model` is a folder to look in beside the bundled models."""
    return TileIndex(PyogrioStore(layer), lambda space: find_query_table(space, model))


def find_tiles(tile_ids: Sequence[str], indexes: Sequence[TileIndex]) -> list[Hit]:
    """The tiles with these ids, each from the first layer that has it."""

    def find(tile_id: str) -> Hit:
        for index in indexes:
            if tile_id in index.tiles.columns["tile_id"]:
                return Hit(index, index.tiles.columns["tile_id"].index(tile_id))
        raise QueryError(f"There is no tile {tile_id}. Give a tile_id that search prints.")

    return [find(tile_id) for tile_id in tile_ids]


def echo_notices(results: Results) -> None:
    """Tell the user what the search could not do, and what they may have meant."""
    for notice in results.notices:
        click.echo(notice, err=True)
    if results.suggestion:
        click.echo(f"Did you mean: {results.suggestion}", err=True)
