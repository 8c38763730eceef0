"""`tilescribe confirm`."""

from __future__ import annotations

from typing import Any

import click

from ..api import confirm as api
from ..models.folder import ACCURATE_MODEL
from . import options
from .feedback import ProgressBar
from .terminal import print_result


@click.command()
@click.argument("layer", type=options.PATH)
@click.argument("query", required=False)
@options.top
@options.cut
@options.tiles
@options.extent
@options.area
@click.option("--model", default=ACCURATE_MODEL, show_default=True, help="Or a model's folder.")
@options.raster
@options.device
@options.runtime
def confirm(tile_ids: tuple[str, ...], **choices: Any) -> None:
    """Have a more accurate model look again at the 300 best matches of QUERY in LAYER.

    Its answers take the place of the first model's. Tiles that you have reviewed stay as they are.
    """
    with ProgressBar() as bar:
        summary = api.confirm(tile_ids=tile_ids or None, **choices, feedback=bar)
    print_result(summary)
