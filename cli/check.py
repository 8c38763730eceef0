"""`tilescribe check`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import click

from ..api import check as api
from ..core.zones.quick_check import MAX_SIZE, SIZE, QuickCheck
from . import options
from .feedback import ProgressBar
from .terminal import print_notice, print_result


@click.command()
@click.argument("layer", type=options.PATH)
@click.argument("subject")
@click.option("--zones", type=options.PATH, help="Draw only within this file's polygons.")
@click.option("--yes", multiple=True, metavar="TILES", help="Labels such as A1,A4, or a tile id.")
@click.option("--no", multiple=True, metavar="TILES", help="The tiles that do not show it.")
@click.option("--unsure", multiple=True, metavar="TILES", help="Those where it cannot be told.")
@click.option(
    "--size",
    type=click.IntRange(1, MAX_SIZE),
    default=SIZE,
    show_default=True,
    help="The number of tiles in the whole sample.",
)
@click.option("--seed", type=click.IntRange(min=0), help="Another than the last draws anew.")
@click.option("--sheet", type=options.PATH, help="An HTML file to write, of the tiles to judge.")
@options.raster
@options.overwrite
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def check(*, layer: Path, subject: str, as_json: bool, **choices: Any) -> None:
    """Judge a random sample of LAYER's tiles for SUBJECT, a tag, theme or collection.

    It saves the answers, and prints the estimate with its 95% interval and the tiles to judge next.
    """
    with ProgressBar() as bar:
        quick = api.check(layer, subject, **choices, feedback=bar)
    if as_json:
        print_result(json.dumps(_as_json(quick)))
        return
    print_result(quick)
    if waiting := quick.waiting:
        print_notice(f"{quick.subject.question} Answer each in turn, with --yes, --no or --unsure.")
    for label, hit, _ in waiting:
        print_result(f"{label}  {hit.tile_id or f'feature {hit.fid}'}")


def _as_json(quick: QuickCheck) -> dict[str, Any]:
    result = quick.result
    return {
        "subject": str(quick.subject),
        "seed": quick.draw.seed,
        "judged": result.judged if result else 0,
        "share": result and result.share._asdict(),
        "tiles": result and result.tiles._asdict(),
        "waiting": [{"label": label, "tile_id": hit.tile_id} for label, hit, _ in quick.waiting],
    }
