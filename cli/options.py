"""Options that several commands share."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ..core.captioning.plan import parse_numbers
from ..core.errors import RasterError
from ..core.search.index import CUT
from ..models.devices import DEVICES, RUNTIMES
from ..models.folder import DEFAULT_MODEL

PATH = click.Path(path_type=Path)


class Numbers(click.ParamType):  # type: ignore[type-arg, unused-ignore]  # Generic in newer clicks.
    """Numbers with commas between them."""

    name = "numbers"

    def __init__(self, kind: type, example: str) -> None:
        self._kind, self._example = kind, example

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """Parse the text that the user typed."""
        try:
            return parse_numbers(value, self._kind)
        except RasterError:
            self.fail(f"{value} is not understood. Write it like {self._example}.", param, ctx)


model = click.option(
    "--model",
    default=DEFAULT_MODEL,
    show_default=True,
    help="efficientnet (fast), siglip2 (accurate, slower), or a model's folder.",
)
runtime = click.option(
    "--runtime", type=click.Choice(RUNTIMES), help="By default PyTorch on a GPU, else ONNX Runtime."
)
layer_model = click.option(
    "--model", help="The folder of the model that made LAYER, if it is not bundled."
)
top = click.option(
    "--top", type=click.IntRange(min=1), metavar="N", help="The N best, matches or not."
)
cut = click.option(
    "--cut",
    type=click.FloatRange(0, 1),
    default=CUT,
    show_default=True,
    help="The lowest score that counts as a match.",
)
extent = click.option(
    "--extent",
    type=Numbers(float, "500,100,900,400"),
    metavar="W,S,E,N",
    help="Only the tiles that touch this rectangle, in the raster's CRS.",
)
area = click.option("--area", type=PATH, help="Only the tiles that touch this file's polygons.")
tiles = click.option(
    "--tile", "tile_ids", multiple=True, metavar="TILE_ID", help="Only these tiles."
)
raster = click.option("--raster", help="The imagery or its folder, if it has moved.")
overwrite = click.option("--overwrite", is_flag=True, help="Replace an output that exists.")
device = click.option("--device", type=click.Choice(DEVICES), default="auto", show_default=True)
