"""`make bench`: the whole job against the paper's encoder, and search over large layers."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
import rasterio
from tilescribe.api.backend.python import PythonBackend
from tilescribe.api.backend.store import PyogrioStore
from tilescribe.cli import options
from tilescribe.core.captioning.blocks import Block, cut_block
from tilescribe.core.jobs.caption import CaptionRun
from tilescribe.models.folder import ModelFolder
from tilescribe.models.inference.captioner import LocalCaptioner

CHIP_PX, COLUMNS = 224, 30


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Return the median time, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


def baseline() -> float:
    """Measure chips a second for EfficientNet-B5 alone: eager PyTorch, CPU, batches of 8."""
    import torch
    from efficientnet_pytorch import EfficientNet

    net, chips = (
        EfficientNet.from_name("efficientnet-b5").eval(),
        torch.rand(8, 3, CHIP_PX, CHIP_PX),
    )
    with torch.inference_mode():
        return 8 / seconds(lambda: net.extract_features(chips))


def sample_block(raster: str | Path, model: ModelFolder, count: int) -> Block:
    """Return a block of `count` tiles from all over a raster."""
    (plan,) = CaptionRun([raster], model).plan(PythonBackend())
    return Block(plan.source, plan.rendering, plan.grids[0], CHIP_PX, plan.grids[0].sample(count))


def write_raster(scene: str, path: Path, rows: int, *, tiled: bool) -> Path:
    """Repeat a real scene, since captions of noise would be of another length."""
    chips = cut_block(sample_block(scene, ModelFolder.find(), 97))[1]
    place = "EPSG:32633", rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)
    shape = COLUMNS * CHIP_PX, rows * CHIP_PX, 3
    with (
        rasterio.Env(GDAL_CACHEMAX=2**25),
        rasterio.open(path, "w", "GTiff", *shape, *place, "uint8", tiled=tiled) as file,
    ):
        for row in range(rows):
            strip = np.hstack([chips[(row * COLUMNS + n) % len(chips)] for n in range(COLUMNS)])
            window = (row * CHIP_PX, (row + 1) * CHIP_PX), (0, shape[0])
            file.write(strip.transpose(2, 0, 1), window=window)
    return path


def whole_job(raster: Path, tiles: int, choices: list[str]) -> dict[str, float]:
    """Run the command as a user would, start-up included."""
    layer = raster.with_suffix(".gpkg")
    command = [sys.executable, "-m", "tilescribe.cli", "caption", str(raster), "-o", str(layer)]
    start = time.perf_counter()
    with subprocess.Popen(
        [*command, *choices], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as job:
        _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(command + choices)}")
    return {
        "chips/s": tiles / (time.perf_counter() - start),
        "peak MB": usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3),
        "bytes/tile": layer.stat().st_size / tiles,
    }


def stages(raster: Path, captioner: LocalCaptioner, model: ModelFolder) -> dict[str, float]:
    """Measure each stage's share of the time, when they run one after another."""
    block = sample_block(raster, model, 4 * captioner.batch_size)
    times = {"read": seconds(lambda: cut_block(block))}
    result, chips = cut_block(block)
    batches = np.array_split(np.stack(chips), 4)
    times["encode"] = seconds(lambda: [captioner.encode(batch) for batch in batches])
    times["beam search"] = seconds(lambda: [*map(captioner.describe, batches)]) - times["encode"]
    times["write"] = seconds(
        lambda: PyogrioStore(raster.with_suffix(".gpkg")).append(result.records)
    )
    return {name: taken / sum(times.values()) for name, taken in times.items()}


@click.command()
@click.option("--scene", help="The imagery to repeat. By default the demo's.")
@click.option(
    "--rows", default=10, help=f"Rows of {COLUMNS} tiles. A raster ten times that is run too."
)
@click.option("--tiles", default=1_000_000, help="The size of the layer that is searched.")
@click.option("--qgis", is_flag=True, help="Also time the plugin, in the QGIS that the tests use.")
@options.model
@options.device
def main(scene: str | None, rows: int, tiles: int, qgis: bool, model: str, device: str) -> None:
    """Print each figure as a line of JSON."""
    from bench_search import search_figures
    from demo import fetch_scene
    from run_in_qgis import run_script

    def report(name: str, figures: dict[str, float]) -> None:
        print(
            json.dumps({name: {key: round(value, 2) for key, value in figures.items()}}), flush=True
        )

    scene, folder = scene or str(fetch_scene()), ModelFolder.find(model)
    with tempfile.TemporaryDirectory() as scratch:
        # These come first: a child's peak memory starts from its parent's.
        for tiled, count in ((True, rows), (True, 10 * rows), (False, 10 * rows)):
            name = f"{count * COLUMNS} tiles, {'tiled' if tiled else 'striped'}"
            raster = write_raster(scene, Path(scratch, f"{name}.tif"), count, tiled=tiled)
            report(name, whole_job(raster, count * COLUMNS, ["--model", model, "--device", device]))
            if qgis and tiled and count > rows:
                job = {"raster": str(raster), "model": model, "device": device}
                if status := run_script(
                    Path(__file__).with_name("bench_in_qgis.py").resolve(), job
                ):
                    sys.exit(status)
        report("baseline", {"chips/s": baseline()})
        layer = raster.with_suffix(".gpkg")
        for name, figures in search_figures(layer, tiles):
            report(name, figures)
        captioner = LocalCaptioner(folder, device=device)
        report(f"shares with {captioner.device}", stages(raster, captioner, folder))


if __name__ == "__main__":
    main()
