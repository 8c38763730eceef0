"""The commands that run a model on imagery: `caption` and `describe`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import numpy as np
from tqdm import tqdm

from ..api.backend.area import choose_area
from ..api.backend.cluster import ClusterEngine
from ..api.backend.rasters import open_rasters
from ..api.backend.store import PyogrioStore
from ..core.addresses import redact
from ..core.captioning.blocks import Engine, LocalEngine
from ..core.captioning.captioner import CHIP_SIZES
from ..core.captioning.output import IfExists, check_output
from ..core.captioning.pipeline import run
from ..core.captioning.plan import MAX_TILES, Request, make_plans
from ..models.folder import ModelFolder
from ..models.inference.captioner import LocalCaptioner
from . import options
from .images import read_as_chip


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
@click.option("--max-tiles", type=click.IntRange(min=1), default=MAX_TILES, show_default=True)
@options.model
@options.runtime
@options.device
@click.option("--scheduler", metavar="ADDRESS", help="Spread the work over this dask cluster.")
@click.option("--resume", is_flag=True, help="Finish an output that was interrupted.")
@click.option("--overwrite", is_flag=True, help="Replace an output that exists.")
def caption(  # noqa: PLR0913
    *,
    rasters: tuple[str, ...],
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
    scheduler: str | None,
    resume: bool,
    overwrite: bool,
) -> None:
    """Cut each RASTER, or each in a folder, into tiles, and caption them into a GeoPackage."""
    if_exists = IfExists.of(resume=resume, overwrite=overwrite)
    folder, store, sources = ModelFolder.find(model), PyogrioStore(output), open_rasters(rasters)
    within = choose_area(extent, area, sources[0].info.crs_wkt)
    request = Request(resolution or (), chip, bands or (), overlap / 100, within, max_tiles)
    plans = make_plans(sources, folder.info, request)
    check_output(store, plans, if_exists)
    with _engine(folder, runtime, device, scheduler) as (engine, notices):
        for notice in dict.fromkeys([*(it for plan in plans for it in plan.notices), *notices]):
            click.echo(notice, err=True)
        with tqdm(total=sum(plan.tile_count for plan in plans), unit="tile", delay=0.2) as bar:
            summary = run(plans, engine, store, if_exists, lambda now: bar.update(now.done - bar.n))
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


@contextmanager
def _engine(
    model: ModelFolder, runtime: str | None, device: str, scheduler: str | None
) -> Iterator[tuple[Engine, list[str]]]:
    if scheduler:
        with ClusterEngine(scheduler, model, runtime, device) as cluster:
            yield cluster, cluster.notices
    else:
        captioner = LocalCaptioner(model, runtime, device)
        yield LocalEngine(captioner), captioner.notices
