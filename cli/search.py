"""`tilescribe search`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

from ..api import search as api
from ..core.layer.hits import Hit
from . import options
from .feedback import ProgressBar
from .tags import tag_fields
from .terminal import print_notice, print_result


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
@options.layer_model
def search(arguments: tuple[str, ...], as_json: bool, **selection: Any) -> None:
    """Print the tiles that match QUERY, best first.

    QUERY is one argument. It may hold "quoted phrases", OR, and -words to leave out.
    """
    for argument in arguments:
        if argument.startswith("--"):
            raise click.NoSuchOption(argument)
    by_example = selection["like"] or selection["unlike"]
    layers, query = (arguments, None) if by_example else (arguments[:-1], arguments[-1])
    if not layers or not all(Path(name).exists() or Path(name).suffix for name in layers[1:]):
        raise click.UsageError("Give a layer and a query. Put a query of several words in quotes.")
    with ProgressBar() as bar:
        hits = api.search(layers, query, **selection, feedback=bar)
    for hit in hits:
        if as_json:
            print_result(json.dumps(_fields(hit, with_layer=len(hits.layers) > 1)))
        else:
            print_result(f"{hit.score:.2f}  {hit.tile_id}  {hit.caption}")
    print_notice(f"{len(hits):,} of {hits.total:,} tiles.")


def _fields(hit: Hit, *, with_layer: bool) -> dict[str, object]:
    own = {"tile_id": hit.tile_id, "score": hit.score, "caption": hit.caption}
    layer = {"layer": str(hit.layer.path)} if with_layer else {}
    return {**own, **layer, **tag_fields(hit.tags, hit.tag_chances)}
