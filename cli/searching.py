"""The `search` command."""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path

import click

from ..core.search import TileIndex
from ..models.folder import find_query_table
from . import options
from .store import PyogrioStore


@click.command()
@click.argument("layer", type=options.PATH)
@click.argument("query")
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="The N best, however poor.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each tile.")
@click.option("--model", help="The folder of the model that made LAYER, if it is not bundled.")
def search(layer: Path, query: str, top: int | None, as_json: bool, model: str | None) -> None:
    """Print the tiles of LAYER that match QUERY, best first."""
    index = TileIndex(PyogrioStore(layer), partial(find_query_table, also=model))
    results = index.search(query, top)
    for hit in results.hits:
        fields = {"tile_id": hit.tile_id, "score": hit.score, "caption": hit.caption}
        click.echo(json.dumps(fields) if as_json else f"{hit.score:5.2f}  {hit.tile_id}  {hit.caption}")
    for notice in [*results.notices, f"{len(results.hits):,} of {len(index):,} tiles."]:
        click.echo(notice, err=True)
