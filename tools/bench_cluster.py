"""The part of `make bench` that finds how many tiles a second a cluster's one writer can take.

The scheduler and a worker are real processes. The worker reads nothing and runs no model: it
repeats the answers of a small layer.
"""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cloudpickle
import numpy as np
import tilescribe
from bench_common import report
from distributed import Client, SubprocessCluster
from tilescribe.api.backend import cluster
from tilescribe.core.captioning.blocks import Block, BlockResult
from tilescribe.core.captioning.captioner import Description

CHIP_PX, WORKER_THREADS = 224, 8


def stand_in(answers: Sequence[Description]) -> None:
    """Take the place of reading and of the model, on a worker."""

    def cut_block(block: Block) -> tuple[BlockResult, list[np.ndarray]]:
        records = [block.record(tile, "captioned") for tile in block.tiles]
        return BlockResult(records), [np.empty(0)] * len(records)

    def describe(chips: np.ndarray) -> list[Description]:
        return [*islice(cycle(answers), len(chips))]

    captioner = SimpleNamespace(device="a stand-in", notices=[], describe=describe)
    vars(cluster).update(cut_block=cut_block, _captioner=lambda _: captioner)


def write_empty_raster(path: Path, tiles: int) -> Path:
    """Describe a raster of so many tiles, with no pixels behind it."""
    side_px = math.isqrt(tiles) * CHIP_PX
    path.write_text(
        f'<VRTDataset rasterXSize="{side_px}" rasterYSize="{side_px}"><SRS>EPSG:32633</SRS>'
        "<GeoTransform>500000,0.5,0,5000000,0,-0.5</GeoTransform>"
        '<VRTRasterBand dataType="Byte"/></VRTDataset>'
    )
    return path


def writer_rate(layer: Path, tiles: int) -> None:
    """Caption through the cluster. Report the rate by the clock, and by the writer's CPU time."""
    answers = [
        Description(
            hit.caption or "",
            0.5,
            "bare",
            hit.record.embedding or b"",
            ",".join(hit.tags),
            hit.record.tag_chances or b"",
        )
        for hit in tilescribe.search(layer)[: cluster.BLOCK_TILES]
    ]
    raster = write_empty_raster(layer.with_name("empty.vrt"), tiles)
    options: dict[str, Any] = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": 40,
    }
    cloudpickle.register_pickle_by_value(sys.modules[__name__])  # Workers cannot import this.
    with SubprocessCluster(n_workers=1, threads_per_worker=WORKER_THREADS, **options) as machines:
        with Client(machines) as client:
            client.wait_for_workers(1)
            client.run(stand_in, answers)
        started_cpu_s = time.process_time()
        summary = tilescribe.caption(
            raster,
            raster.with_suffix(".gpkg"),
            scheduler=machines.scheduler_address,
            overwrite=True,
        )
    cpu_s = time.process_time() - started_cpu_s
    rates = {
        "tiles/s": summary.captioned / summary.seconds,
        "tiles/CPU s": summary.captioned / cpu_s,
    }
    report("cluster writer", rates)
