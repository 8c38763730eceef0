"""`tilescribe.confirm`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..core.feedback import Feedback
from ..core.jobs import confirm as job
from ..core.layer.selection import Selection
from ..core.search.index import CUT
from ..models.folder import ACCURATE_MODEL, ModelFolder
from .arguments import LOGGED, PathLike, choose_area, choose_hardware, one_or_more
from .context import current_backend
from .errors import plain_errors


@plain_errors()
def confirm(  # noqa: PLR0913
    layer: PathLike,
    query: str | None = None,
    *,
    top: int | None = None,
    cut: float = CUT,
    tile_ids: str | Iterable[str] | None = None,
    extent: Sequence[float] | None = None,
    area: PathLike | None = None,
    model: PathLike = ACCURATE_MODEL,
    raster: PathLike | None = None,
    device: str = "auto",
    runtime: str | None = None,
    feedback: Feedback = LOGGED,
) -> job.ConfirmSummary:
    """Have a more accurate model look again at some tiles, and save its answers in the layer.

    Args:
        layer: A GeoPackage that captioning made.
        query: Take the 300 best matches of this that the model has yet to see.
        top: Take this many best tiles, whether they match or are only the closest.
        cut: The lowest score that counts as a match, from 0 to 1.
        tile_ids: Only these tiles.
        extent: Only the tiles that touch (west, south, east, north), in the layer's CRS.
        area: Only the tiles that touch the polygons of this vector file.
        model: A bundled model's name, or the folder of a model with the layer's tags.
        raster: The imagery or its folder, if it has moved away from the layer.
        device: "auto", "cpu", "cuda", "directml" or "mps".
        runtime: "onnx" or "torch". By default, whichever suits the device.
        feedback: Takes the progress and the notices.

    Returns:
        How many tiles it looked at, and how many matches it upheld. Search again to get those.
    """
    backend = current_backend()
    tiles = backend.open_layer(layer)
    selection = Selection(
        query=query,
        tile_ids=None if tile_ids is None else one_or_more(tile_ids),
        area=choose_area(backend, extent, area),
        cut=cut,
        top=top,
    )
    folder, hardware = ModelFolder.find(model), choose_hardware(device, runtime)
    rasters = {tiles: backend.find_rasters(tiles.settings.sources, raster)}
    return job.confirm(backend, [tiles], selection, folder, hardware, rasters, feedback)
