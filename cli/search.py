"""`tilescribe search`."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import click

from ..api import search as api
from ..core.layer.hits import Hit, Hits
from . import options
from .feedback import ProgressBar
from .tags import tag_fields
from .terminal import print_notice, print_result

SHOWN = 5  # Of the closest tiles, and of the most unusual.


# A query may start with a minus, and is then no option.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("arguments", metavar="LAYER... [QUERY]", nargs=-1, required=True)
@options.top
@options.cut
@click.option("--like", multiple=True, metavar="TILE_ID", help="An example.")
@click.option("--unlike", multiple=True, metavar="TILE_ID", help="A counter-example.")
@click.option("--image", metavar="FILE", help="An example from any image.")
@click.option(
    "--box",
    type=options.Numbers(float, "500,100,560,140"),
    metavar="W,S,E,N",
    help="An example from the first layer's imagery.",
)
@options.extent
@options.area
@click.option("--heat-map", type=options.PATH, help="Write every tile's score to this GeoTIFF.")
@options.overwrite
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each tile.")
@options.layer_model
def search(arguments: tuple[str, ...], as_json: bool, **selection: Any) -> None:
    """Print the tiles that match QUERY, best first. With no query, say what the layers hold.

    QUERY is one argument, such as "houses near water without trees". It may hold "quoted
    phrases", OR, and -words to leave out, and may be in any of eleven languages.
    """
    for argument in arguments:
        if argument.startswith("--"):
            raise click.NoSuchOption(argument)
    *layers, query = arguments
    by_example = any(selection[option] for option in ("like", "unlike", "image", "box"))
    has_query = bool(layers) and ".gpkg" not in query.lower()
    has_query = has_query and not (by_example and os.path.isfile(query))  # noqa: PTH113
    if not all(Path(name).exists() or Path(name).suffix for name in layers[1:]):
        raise click.UsageError("Give a layer and a query. Put a query of several words in quotes.")
    with ProgressBar() as bar:
        asked = (layers, query) if has_query else (arguments, None)
        hits = api.search(*asked, **selection, feedback=bar)
    if hits.scores is None:
        _print_overview(hits, as_json=as_json)
        return
    for hit in hits:
        fields = _fields(hit, with_layer=len(hits.layers) > 1) if as_json else None
        print_result(json.dumps(fields) if fields else _line(hit))
    print_account(hits)
    print_notice(f"{len(hits):,} of {hits.total:,} tiles.")


def print_account(hits: Hits) -> None:
    """Say how the query was understood, and show the closest tiles, which are not results."""
    for line in hits.account:
        print_notice(line)
    if closest := hits.closest[:SHOWN]:
        print_notice(hits.closest_heading)
        for hit in closest:
            print_notice(f"  {_line(hit)}")
        print_notice("These are not counted or exported, unless you ask for them with --top N.")


def _print_overview(hits: Hits, *, as_json: bool) -> None:
    found = api.overview(hits)
    unusual = found.unusual[:SHOWN]
    if as_json:
        tiles = [_fields(hit, with_layer=len(hits.layers) > 1) for hit in unusual]
        print_result(json.dumps({"tiles": len(hits), "counts": found.counts, "unusual": tiles}))
        return
    lines = [f"{count:>9,}  {thing}" for thing, count in found.counts.items()]
    lines += ["The most unusual:", *(f"  {hit.tile_id}  {hit.caption}" for hit in unusual)]
    for line in lines:
        print_result(line)
    print_notice(f"{len(hits):,} tiles. Add a query to search them.")


def _line(hit: Hit) -> str:
    return f"{hit.score:.2f}  {hit.tile_id}  {hit.caption}"


def _fields(hit: Hit, *, with_layer: bool) -> dict[str, object]:
    own = {"tile_id": hit.tile_id, "score": hit.score, "caption": hit.caption}
    layer = {"layer": str(hit.layer.path)} if with_layer else {}
    reason = {"match": hit.is_match, "why": hit.why} if hit.condition else {}
    return {**own, **layer, **reason, **tag_fields(hit.tags, hit.tag_chances)}
