"""Reads a whole image as one chip, for `tilescribe describe`."""

from __future__ import annotations

import numpy as np

from ..api.backend.source import open_raster
from ..core.captioning.captioner import CHIP_SIZES
from ..core.errors import RasterError
from ..core.imagery.chips import MAX_READ_SCALE
from ..core.imagery.rendering import Rendering
from ..core.imagery.resample import fill_gaps, resize


def read_as_chip(address: str) -> np.ndarray:
    """The image as a (224, 224, 3) chip, whatever its size and however its colours are stored."""
    side = CHIP_SIZES[0]
    with open_raster(address) as source:
        rows, cols = (min(n, MAX_READ_SCALE * side) for n in source.info.shape or (side, side))
        rgb, valid, _ = Rendering.choose(source).colour(source, source.info.bounds, (rows, cols))
    if not valid.any():
        raise RasterError(
            f"{source.info.address} has only NoData. Give an image that shows ground."
        )
    return resize(fill_gaps(rgb, valid), (side, side)).round().astype(np.uint8).transpose(1, 2, 0)
