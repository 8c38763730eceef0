"""`tilescribe caption`."""

from __future__ import annotations

from typing import Any

import click

from ..api import caption as api
from ..core.captioning.captioner import CHIP_SIZES
from ..core.captioning.plan import MAX_TILES
from . import options
from .feedback import ProgressBar
from .terminal import print_result


@click.command()
@click.argument("rasters", metavar="RASTER...", nargs=-1, required=True)
@click.option("-o", "--output", type=options.PATH, required=True, help="The GeoPackage to write.")
@click.option(
    "--resolution",
    type=options.Numbers(float, "0.5 or 0.5,1.5"),
    metavar="METRES[,METRES...]",
    help="Ground metres per chip pixel. By default the raster's own, where that suits the model.",
)
@click.option("--chip", type=click.Choice(CHIP_SIZES), default=CHIP_SIZES[0], show_default=True)
@click.option(
    "--bands", type=options.Numbers(int, "3,2,1"), metavar="R,G,B", help="Or one band, for grey."
)
@click.option("--overlap", type=float, default=0, metavar="PERCENT", help="Between neighbours.")
@options.extent
@options.area
@click.option(
    "--features",
    metavar="FILE",
    help="Caption each polygon, point or line of this file, in place of a grid.",
)
@click.option("--max-tiles", type=click.IntRange(min=1), default=MAX_TILES, show_default=True)
@options.model
@options.runtime
@options.device
@click.option("--scheduler", metavar="ADDRESS", help="Spread the work over this dask cluster.")
@click.option("--resume", is_flag=True, help="Finish an output that was interrupted.")
@options.overwrite
def caption(**arguments: Any) -> None:
    """Cut each RASTER, or each in a folder, into tiles, and caption them into a GeoPackage."""
    with ProgressBar() as bar:
        summary = api.caption(**arguments, feedback=bar)
    print_result(summary)
    if not summary.is_complete:
        raise click.exceptions.Exit(1)
