"""`tilescribe summarize`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ..api import summarize as api
from . import options
from .feedback import ProgressBar
from .terminal import print_result


@click.command()
@click.argument("layer", type=options.PATH)
@click.option("--zones", type=options.PATH, help="Polygons in any CRS. By default the whole layer.")
@click.option(
    "-o",
    "--output",
    type=options.PATH,
    required=True,
    help="A .gpkg, .geojson, .csv or .shp file, or an .html report.",
)
@click.option("--subject", help="The tag, theme or collection that the report is about.")
@click.option("--title", default="", help="The report's title.")
@options.raster
@options.overwrite
def summarize(*, layer: Path, output: Path, **choices: Any) -> None:
    """Write each zone's area, and its share of each theme, tag and collection in LAYER."""
    try:
        with ProgressBar("zone") as bar:
            summary = api.summarize(layer, output, **choices, feedback=bar)
    except KeyboardInterrupt:
        raise click.Abort("Nothing was written.") from None
    print_result(summary)
