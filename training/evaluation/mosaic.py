"""Makes a tile layer of labelled images, so that search is scored as users meet it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import rasterio

from ...api.caption import caption
from ...api.context import current_backend
from ...core.feedback import SILENT
from ...core.layer.tile_layer import TileLayer
from ..data.examples import IMAGE_PX, Example, load_pixels

COLUMNS = 16
PLACE = "EPSG:32633", rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)


def caption_mosaic(
    examples: Sequence[Example], model: str, folder: Path
) -> tuple[TileLayer, list[Example]]:
    """Caption the images side by side in `folder`. Returns the layer and each tile's example."""
    images = load_pixels(examples, IMAGE_PX)
    images = np.pad(images, [(0, -len(images) % COLUMNS), (0, 0), (0, 0), (0, 0)])  # Left blank.
    rows = images.reshape(-1, COLUMNS, IMAGE_PX, IMAGE_PX, 3).transpose(4, 0, 2, 1, 3)
    pixels, raster = rows.reshape(3, -1, COLUMNS * IMAGE_PX), folder / "mosaic.tif"
    with rasterio.open(raster, "w", "GTiff", *pixels.shape[::-1], *PLACE, "uint8") as file:
        file.write(pixels)
    caption(raster, output := folder / "mosaic.gpkg", model=model, feedback=SILENT)
    layer = current_backend().open_layer(output, model)
    places = zip(layer.columns["row"], layer.columns["col"])
    return layer, [examples[row * COLUMNS + col] for row, col in places]
