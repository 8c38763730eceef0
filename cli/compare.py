"""`tilescribe compare`."""

from __future__ import annotations

from typing import Any

import click

from ..api import compare as api
from . import options
from .feedback import ProgressBar
from .terminal import print_result


@click.command()
@click.argument("before", type=options.PATH)
@click.argument("after", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, required=True, help="The GeoPackage to write.")
@click.option("--before-raster", help="The earlier imagery or its folder, if it has moved.")
@click.option("--after-raster", help="The later imagery or its folder, if it has moved.")
@click.option(
    "--pixels/--no-pixels",
    default=True,
    help="Without the pixels only meaning is compared, which is far less accurate.",
)
@options.overwrite
def compare(**arguments: Any) -> None:
    """Say what changed between the tile layers BEFORE and AFTER, in a layer to search."""
    try:
        with ProgressBar() as bar:
            summary = api.compare(**arguments, feedback=bar)
    except KeyboardInterrupt:
        raise click.Abort("Nothing was written.") from None
    print_result(summary)
