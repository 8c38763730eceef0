"""`tilescribe export`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ..api import export as api
from ..api.search import search
from ..core.export.formats import FORMATS
from . import options
from .feedback import ProgressBar
from .search import print_account
from .terminal import print_result

_OF_EXPORT = ("collection", "format", "title", "raster", "overwrite")  # The others choose tiles.


@click.command()
@click.argument("layer", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="The file to write.")
@click.option("--query", help="Only the tiles that match this.")
@click.option("--collection", metavar="NAME", help="Only the tiles marked yes in this collection.")
@options.top
@options.cut
@options.tiles
@options.extent
@options.area
@click.option(
    "--format",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    help="By default, what the output's name ends in. For rsicd and coco it may be a folder.",
)
@click.option("--title", default="", help="The heading of an HTML report.")
@options.raster
@options.layer_model
@options.overwrite
def export(*, layer: Path, output: Path, tile_ids: tuple[str, ...], **selection: Any) -> None:
    """Write the tiles of LAYER as a vector file, as training data or as an HTML report."""
    choices = {name: selection.pop(name) for name in _OF_EXPORT}
    try:
        with ProgressBar() as bar:
            hits = search(layer, tile_ids=tile_ids or None, **selection, feedback=bar)
            print_account(hits)
            summary = api.export(hits, output, **choices, feedback=bar)
    except KeyboardInterrupt:
        raise click.Abort("Nothing was exported.") from None
    print_result(summary)
