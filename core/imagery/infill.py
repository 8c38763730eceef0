"""Makes a chip that shows one feature and nothing of its neighbours."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .framing import Frame
from .image import MaskedImage
from .mosaic import Sheet, read_mosaic, window_of
from .reflection import nearest_flagged, reflect

# A roof without its edges is taken for bare ground. So a feature takes in the ground around it
MIN_SIDE_M, MIN_SIDE_PX = 19, 24  # until it is as large as a square of this side,
ROOF_MARGIN_M, MAX_ROOF_GREEN = 3, 0.05  # and this margin if no more of it than this is green.
GREEN_OVER_BLUE = 1.1  # In plants, even in shade, but not in a grey roof with a cast.
MIN_SEEN_PX = 100  # Less of a feature than this gives the model nothing to go by.


def cut_feature(
    sheets: Sequence[Sheet], frame: Frame, area: float | None, chip_px: int
) -> tuple[np.ndarray | None, float]:
    """Return a frame's chip, or None if it is blank, and the share of the feature in its cell.

    `area` is the feature's, unless all of it is in this frame. Raises `ReadError`.
    """
    image, inside = read_feature(sheets, frame, chip_px)
    cell = window_of(frame.cell, frame.bounds, inside.shape) if area is not None else np.s_[:, :]
    area_px = (area or 0) * chip_px**2 / (frame.bounds.width * frame.bounds.height)
    share = float((inside & image.valid)[cell].sum() / max(inside[cell].sum(), area_px, 1))
    if not share or image.valid.sum() < MIN_SEEN_PX:
        return None, share
    return isolate(image), share


def read_feature(
    sheets: Sequence[Sheet], frame: Frame, chip_px: int
) -> tuple[MaskedImage, np.ndarray]:
    """Return the ground that the model may see of a frame, and flags for the feature's own."""
    image = read_mosaic(sheets, frame.bounds, chip_px)
    inside = shown = frame.stencil.flags(frame.bounds, chip_px)
    if frame.is_whole:
        inside[chip_px // 2, chip_px // 2] |= not inside.any()  # It is smaller than a pixel.
        shown = _with_margin(inside, image.rgb, frame.resolution_m)
    return MaskedImage(image.rgb, image.valid & shown), inside


def _with_margin(inside: np.ndarray, rgb: np.ndarray, resolution_m: float) -> np.ndarray:
    """Add to a feature's pixels those that it takes to recognise a building."""
    red, green, blue = rgb[:, inside]
    may_be_roof = ((green > red) & (green > GREEN_OVER_BLUE * blue)).mean() <= MAX_ROOF_GREEN
    min_share = min(1, max(MIN_SIDE_M / resolution_m, MIN_SIDE_PX) ** 2 / inside.size)
    if inside.all() or not (may_be_roof or inside.mean() < min_share):
        return inside
    distances = np.hypot(*(nearest_flagged(inside) - np.indices(inside.shape)))
    margin_px = max(np.quantile(distances, min_share), may_be_roof * ROOF_MARGIN_M / resolution_m)
    return np.asarray(distances <= margin_px)


def isolate(image: MaskedImage) -> np.ndarray:
    """Return (rows, cols, 3) bytes in which the valid pixels' reflections fill all the rest."""
    return reflect(image.rgb.round().astype(np.uint8).transpose(1, 2, 0), image.valid)
