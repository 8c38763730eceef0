"""`tilescribe collect`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

from ..api import collect as api
from ..core.jobs.collect import OFFERED
from . import options
from .feedback import ProgressBar
from .tags import tag_fields
from .terminal import print_notice, print_result

_CHANGES = ("query", "yes", "no", "unmark", "source")


@click.command()
@click.argument("layer", type=options.PATH)
@click.argument("name")
@click.option("--query", help="The words to start from. With no --yes, NAME is the default.")
@click.option("--yes", multiple=True, metavar="TILE_ID", help="This tile shows the thing.")
@click.option("--no", multiple=True, metavar="TILE_ID", help="This tile does not.")
@click.option("--unmark", multiple=True, metavar="TILE_ID", help="Take back this tile's mark.")
@click.option("--from", "source", type=options.PATH, help="Apply another layer's collection NAME.")
@click.option(
    "--top",
    type=click.IntRange(min=1),
    default=OFFERED,
    show_default=True,
    metavar="N",
    help="How many tiles to print.",
)
@options.extent
@options.area
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each tile.")
@click.option("--delete", is_flag=True, help="Remove the collection and all its marks.")
@options.layer_model
def collect(layer: Path, name: str, as_json: bool, delete: bool, **choices: Any) -> None:
    """Save marks in LAYER's collection NAME, and print the best tiles that have none yet.

    The ranking learns from every mark, and says how many more tiles are probably left to find.
    """
    if delete:
        if any(choices[change] for change in _CHANGES):
            raise click.UsageError("A collection cannot be both changed and deleted. Choose one.")
        api.delete_collection(layer, name)
        print_notice(f"Deleted the collection {name}.")
        return
    with ProgressBar() as bar:
        summary = api.collect(layer, name, **choices, feedback=bar)
    for hit in summary.offered:
        if as_json:
            own = {"tile_id": hit.tile_id, "score": hit.score, "caption": hit.caption}
            print_result(json.dumps({**own, **tag_fields(hit.tags, hit.tag_chances)}))
        else:
            print_result(f"{hit.score:.2f}  {hit.tile_id}  {hit.caption}")
    print_notice(str(summary))
