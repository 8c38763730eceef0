"""The commands that run a model on imagery: `caption` and `describe`."""

from __future__ import annotations

import json
from pathlib import Path

import click
import numpy as np
from tqdm import tqdm

from ..core.addresses import redact
from ..core.captioner import CHIP_SIZES
from ..core.output import IfExists, check_output
from ..core.pipeline import run
from ..core.plan import MAX_TILES, Request, make_plan
from ..models.captioner import LocalCaptioner
from ..models.folder import ModelFolder
from . import options
from .area import choose_area
from .images import read_as_chip
from .source import open_raster
from .store import PyogrioStore


@click.command()
@click.argument("raster")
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
@click.option("--max-tiles", type=click.IntRange(min=1), default=MAX_TILES, show_default=True)
@options.model
@options.runtime
@options.device
@click.option("--resume", is_flag=True, help="Finish an output that was interrupted.")
@click.option("--overwrite", is_flag=True, help="Replace an output that exists.")
def caption(  # noqa: PLR0913
    *,
    raster: str,
    output: Path,
    resolution: tuple[float, ...] | None,
    chip: int,
    bands: tuple[int, ...] | None,
    overlap: float,
    extent: tuple[float, ...] | None,
    area: Path | None,
    max_tiles: int,
    model: str,
    runtime: str | None,
    device: str,
    resume: bool,
    overwrite: bool,
) -> None:
    """Cut RASTER into tiles, and write a caption for each to a GeoPackage."""
    if_exists = IfExists.of(resume=resume, overwrite=overwrite)
    folder, store = ModelFolder.find(model), PyogrioStore(output)
    with open_raster(raster) as source:
        within = choose_area(extent, area, source.info.crs_wkt)
        request = Request(resolution or (), chip, bands or (), overlap / 100, within, max_tiles)
        plan = make_plan(source, folder.info, request)
        check_output(store, plan, if_exists)
        captioner = LocalCaptioner(folder, runtime, device)
        for notice in [*plan.notices, *captioner.notices]:
            click.echo(notice, err=True)
        with tqdm(total=plan.tile_count, unit="tile", delay=0.2) as bar:
            summary = run(
                plan, captioner, store, if_exists, lambda now: bar.update(now.done - bar.n)
            )
    click.echo(summary)


@click.command()
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@options.model
@options.runtime
@options.device
def describe(images: tuple[str, ...], model: str, runtime: str | None, device: str) -> None:
    """Caption each whole IMAGE, and print a line of JSON for it."""
    captioner = LocalCaptioner(ModelFolder.find(model), runtime, device)
    with tqdm(total=len(images), unit="image", delay=1) as bar:
        for start in range(0, len(images), captioner.batch_size):
            batch = images[start : start + captioner.batch_size]
            for image, said in zip(
                batch, captioner.describe(np.stack([*map(read_as_chip, batch)]))
            ):
                line = {
                    "image": redact(image),
                    "caption": said.caption,
                    "confidence": said.confidence,
                }
                bar.write(json.dumps(line))
            bar.update(len(batch))
    click.echo(" ".join([*captioner.notices, f"Captioned with {captioner.device}."]), err=True)
