"""`make bench`: each target of docs/performance.md, beside its baseline."""

from __future__ import annotations

import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import bench_large
import click
from bench_common import run_command
from tilescribe.cli import options

PARTS = "caption", "search", "export", "summarize", "compare", "cluster"
SAMPLE_ROWS, CLUSTER_TILES = 10, 200_000


def apart(module: str, function: str, *arguments: Any, **choices: Any) -> None:
    """Run a part in a new process, so that this one stays small: see `run_python`."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        process.submit(_call, module, function, *arguments, **choices).result()


def _call(module: str, function: str, *arguments: Any, **choices: Any) -> None:
    getattr(__import__(module), function)(*arguments, **choices)


def in_qgis(**job: object) -> None:
    """Run `bench_in_qgis.py`."""
    from run_in_qgis import run_script

    if status := run_script(Path(__file__).with_name("bench_in_qgis.py").resolve(), job):
        sys.exit(status)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--scene", help="The imagery to repeat. By default the demo's.")
@click.option("--rows", default=100, help="Rows of 30 tiles to caption.")
@click.option("--tiles", default=1_000_000, help="The size of the large layer.")
@click.option("--qgis", is_flag=True, help="Also time the plugin, in the QGIS that the tests use.")
@options.model
@options.device
def main(
    parts: tuple[str, ...],
    scene: str | None,
    rows: int,
    tiles: int,
    qgis: bool,
    model: str,
    device: str,
) -> None:
    """Print each figure of the PARTS, or of all, as a line of JSON."""
    from demo import fetch_scene

    parts, scene = parts or PARTS, scene or str(fetch_scene())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if "caption" in parts:
            apart("bench_caption", "captioning", scene, folder, rows, model, device)
            if qgis:
                in_qgis(raster=str(folder / "tiled.tif"), model=model, device=device)
        raster, layer, large = folder / "sample.tif", folder / "sample.gpkg", folder / "large.gpkg"
        apart("bench_caption", "write_raster", scene, raster, SAMPLE_ROWS, tiled=True)
        run_command("caption", raster, "-o", layer)
        if "cluster" in parts:
            apart("bench_cluster", "writer_rate", layer, CLUSTER_TILES)
        if {*parts} - {"caption", "cluster"}:
            bench_large.enlarge(layer, large, tiles)
        if "search" in parts:
            bench_large.first_searches(large)
            apart("bench_large", "later_searches", large)
            if qgis:  # Only an export has a spatial index.
                run_command("export", large, "-o", indexed := folder / "indexed.gpkg")
                in_qgis(layer=str(indexed), queries=bench_large.QUERIES)
        if "export" in parts:
            bench_large.exports(large)
        if "summarize" in parts:
            bench_large.sums(large, tiles)
        if "compare" in parts:
            bench_large.comparison(layer, large, tiles)


if __name__ == "__main__":
    main()
