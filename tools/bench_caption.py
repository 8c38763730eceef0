"""The part of `make bench` that captions, beside an encoder alone in eager PyTorch."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from bench_common import Figures, report, run_command, seconds
from rasterio.enums import Resampling
from rasterio.vrt import WarpedVRT
from tilescribe.api.backend.python import PythonBackend
from tilescribe.core.captioning.blocks import Block, cut_block
from tilescribe.core.jobs.caption import CaptionRun
from tilescribe.models.folder import ModelFolder
from tilescribe.models.hub import SIGLIP2
from tilescribe.models.inference.captioner import LocalCaptioner

CHIP_PX, COLUMNS, FINER = 224, 30, 4


def baseline(model: ModelFolder) -> tuple[str, float]:
    """Measure chips a second for the model's image tower, or else for the paper's encoder."""
    import torch
    from efficientnet_pytorch import EfficientNet
    from tilescribe.models.network.siglip import Siglip2

    if model.spec.architecture.backbone == SIGLIP2:
        name, encode = "SigLIP 2's image tower", Siglip2().eval().forward
    else:
        name = "EfficientNet-B5"
        encode = EfficientNet.from_name(name.lower()).eval().extract_features
    chips = torch.rand(8, 3, CHIP_PX, CHIP_PX)
    with torch.inference_mode():
        return name, len(chips) / seconds(lambda: encode(chips))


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


def write_finer(raster: Path, path: Path) -> Path:
    """Enlarge a raster into a Cloud Optimized GeoTIFF of JPEG blocks, as agencies publish."""
    with rasterio.open(raster) as coarse:
        size = {"width": coarse.width * FINER, "height": coarse.height * FINER}
        place = coarse.transform * rasterio.Affine.scale(1 / FINER)
        with (
            WarpedVRT(coarse, transform=place, resampling=Resampling.bilinear, **size) as fine,
            rasterio.Env(GDAL_CACHEMAX=2**25),
        ):
            rasterio.shutil.copy(fine, path, driver="COG", compress="JPEG")
    return path


def whole_job(raster: Path, tiles: int, *options: object) -> Figures:
    """Caption a raster into a layer beside it."""
    layer = raster.with_suffix(".gpkg")
    figures = run_command("caption", raster, "-o", layer, "--resolution", 0.5, *options)
    return {
        "tiles/s": tiles / figures["seconds"],
        "peak MB": figures["peak MB"],
        "bytes/tile": layer.stat().st_size / tiles,
    }


def stages(raster: Path, model: ModelFolder, device: str) -> Figures:
    """Measure the milliseconds that a tile takes in each stage, on one thread."""
    captioner, block = LocalCaptioner(model, device=device), sample_block(raster, model, 16)
    chips = np.stack(cut_block(block)[1])
    times = {
        "read": seconds(lambda: cut_block(block)),
        "encode": seconds(lambda: captioner.encode(chips), 1),
    }
    times["beam search"] = seconds(lambda: captioner.infer(chips), 1) - times["encode"]
    return {name: 1000 * taken / len(chips) for name, taken in times.items()}


def captioning(scene: str, folder: Path, rows: int, model: str, device: str) -> None:
    """Report the whole job on several kinds of raster, each as a multiple of the baseline."""
    options, few = ("--model", model, "--device", device), max(1, rows // 10)
    large = write_raster(scene, folder / "tiled.tif", rows, tiled=True)
    small = write_raster(scene, folder / "small.tif", few, tiled=True)
    rasters = {
        "tiled": (large, rows),
        "striped": (write_raster(scene, folder / "striped.tif", rows, tiled=False), rows),
        "small": (small, few),
        f"small, JPEG at {FINER} times the detail": (write_finer(small, folder / "fine.tif"), few),
    }
    jobs = {
        name: whole_job(raster, count * COLUMNS, *options)
        for name, (raster, count) in rasters.items()
    }
    name, chips_per_s = baseline(ModelFolder.find(model))
    report(f"{name}, eager", {"chips/s": chips_per_s})
    for name, figures in jobs.items():
        report(f"caption, {name}", figures | {"baselines": figures["tiles/s"] / chips_per_s})
    report("ms for a tile", stages(large, ModelFolder.find(model), device))
