"""Makes a chip that shows one feature and nothing of its neighbours."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .framing import Frame
from .image import MaskedImage
from .mosaic import Sheet, read_mosaic, window_of
from .resample import resize

# A roof without its edges is taken for bare ground. So a feature takes in the ground around it
MIN_SIDE_M, MIN_SIDE_PX = 19, 24  # until it is as large as a square of this side,
ROOF_MARGIN_M, MAX_ROOF_GREEN = 3, 0.05  # and this margin if no more of it than this is green.
GREEN_OVER_BLUE = 1.1  # In plants, even in shade, but not in a grey roof with a cast.
MIN_SEEN_PX = 100  # Less of a feature than this gives the model nothing to go by.
MAX_REFLECTIONS, SMOOTHING_PX = 30, 6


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
    distances = np.hypot(*(_nearest(inside) - np.indices(inside.shape)))
    margin_px = max(np.quantile(distances, min_share), may_be_roof * ROOF_MARGIN_M / resolution_m)
    return np.asarray(distances <= margin_px)


def isolate(image: MaskedImage) -> np.ndarray:
    """Return (rows, cols, 3) bytes in which the valid pixels' reflections fill all the rest.

    A flat or blurred fill is taken for water, and mirroring along rows and columns draws streaks
    from a slanted outline, which are taken for roads.
    """
    rows, cols = (np.flatnonzero(image.valid.any(axis)) for axis in (1, 0))
    box = np.s_[rows[0] : rows[-1] + 1, cols[0] : cols[-1] + 1]
    pixels = image.rgb.round().astype(np.uint8).transpose(1, 2, 0)[box]
    margins = [(span.start, size - span.stop) for span, size in zip(box, image.valid.shape)]
    return np.pad(_reflected(pixels, image.valid[box]), [*margins, (0, 0)], mode="symmetric")


def _reflected(pixels: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Reflect each pixel that is not `kept` in the nearest outline, until it lands inside."""
    if kept.all():
        return pixels
    nearest, own = _nearest(kept), np.indices(kept.shape)
    # The steps of a slanted outline would shatter the reflection, so the jumps are smoothed.
    coarse = -(-kept.shape[0] // SMOOTHING_PX), -(-kept.shape[1] // SMOOTHING_PX)
    jumps = resize(resize(2 * (nearest - own).astype(np.float32), coarse), kept.shape)
    jumps, last = jumps.round().astype(int), np.subtract(kept.shape, 1)[:, None]
    places, outside = own.reshape(2, -1), np.flatnonzero(~kept)
    for _ in range(MAX_REFLECTIONS):
        rows, cols = before = places[:, outside]
        rows, cols = places[:, outside] = (before + jumps[:, rows, cols]).clip(0, last)
        if not (outside := outside[~kept[rows, cols]]).size:
            break
    rows, cols = nearest[:, places[0], places[1]]
    return np.asarray(pixels[rows, cols].reshape(pixels.shape))


def _nearest(flags: np.ndarray) -> np.ndarray:
    """Return the (2, rows, cols) row and column of the flagged pixel that is nearest to each."""
    used = np.flatnonzero(flags.any(0))
    rows, far = np.arange(len(flags))[:, None], 3 * len(flags)
    above = np.maximum.accumulate(np.where(flags[:, used], rows, -far))
    below = np.minimum.accumulate(np.where(flags[:, used], rows, far)[::-1])[::-1]
    in_column = np.where(rows - above <= below - rows, above, below)  # (rows, used columns)
    down = ((in_column - rows) ** 2).astype(np.float32)
    across = ((np.arange(flags.shape[1])[:, None] - used) ** 2).astype(np.float32)
    best = np.array([(across + row).argmin(1) for row in down])
    return np.stack([np.take_along_axis(in_column, best, 1), used[best]])
