"""`tilescribe.caption`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from ..core.captioning.captioner import CHIP_SIZES
from ..core.captioning.output import IfExists
from ..core.captioning.pipeline import CaptionSummary
from ..core.captioning.plan import Request
from ..core.feedback import Feedback
from ..core.jobs import caption as job
from ..core.vector_files import read_vectors
from ..models.folder import DEFAULT_MODEL, ModelFolder
from .arguments import LOGGED, PathLike, choose_area, choose_hardware, numbers, one_or_more
from .context import current_backend
from .errors import plain_errors


@plain_errors()
def caption(  # noqa: PLR0913
    rasters: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    resolution: float | Iterable[float] | None = None,
    chip: int = CHIP_SIZES[0],
    bands: int | Iterable[int] | None = None,
    overlap: float = 0,
    extent: Sequence[float] | None = None,
    area: PathLike | None = None,
    features: PathLike | None = None,
    max_tiles: int | None = None,
    model: PathLike = DEFAULT_MODEL,
    runtime: str | None = None,
    device: str = "auto",
    scheduler: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    feedback: Feedback = LOGGED,
) -> CaptionSummary:
    """Cut imagery into tiles, caption each, and write them to a GeoPackage.

    Args:
        rasters: One or more paths, URLs or folders of rasters.
        output: The GeoPackage to write.
        resolution: Ground metres per chip pixel, or several such for a grid each. By default the
            raster's own, where that suits the model.
        chip: The side of a chip in pixels: 224 or 256.
        bands: Red, green and blue, counted from 1, or one band for grey.
        overlap: The percentage of a tile that its neighbour shares, up to 75.
        extent: Only the tiles that touch (west, south, east, north), in the raster's CRS.
        area: Only the tiles that touch the polygons of this vector file.
        features: Caption the polygons, points or lines of this vector file, in place of a grid.
            Each gets a row with its own fields. Name one of several layers as FILE|layername=NAME.
        max_tiles: Refuse a larger run. By default 10,000,000, or 5,000 for a web layer.
        model: A bundled model's name, or a model folder.
        runtime: "onnx" or "torch". By default PyTorch on a GPU, and otherwise ONNX Runtime.
        device: "auto", "cpu", "cuda", "mps" or "directml".
        scheduler: The address of a dask cluster to spread the work over.
        resume: Finish an output that was interrupted.
        overwrite: Replace an output that exists. Its reviews are kept.
        feedback: Takes the progress and the notices.

    Returns:
        How many tiles or features were captioned, were blank, or could not be read.
    """
    backend, if_exists = current_backend(), IfExists.of(resume=resume, overwrite=overwrite)
    request = Request(
        resolutions_m=numbers(resolution, float),
        chip_px=chip,
        bands=numbers(bands, int),
        overlap=overlap / 100,
        area=choose_area(backend, extent, area),
        max_tiles=max_tiles,
        features=None if features is None else read_vectors(backend.toolkit, features),
    )
    hardware = choose_hardware(device, runtime, scheduler)
    run = job.CaptionRun(one_or_more(rasters), ModelFolder.find(model), request, hardware)
    return job.caption(backend, run, Path(output), if_exists, feedback)
