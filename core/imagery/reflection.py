"""Fills the gaps of an image with reflections of its ground."""

from __future__ import annotations

import numpy as np

from .resample import resize

MAX_REFLECTIONS, SMOOTHING_PX = 30, 6


def reflect(image: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Return a (rows, cols, 3) image in which the valid pixels' reflections fill all the rest.

    A flat or blurred fill is taken for water, and mirroring along rows and columns draws streaks
    from a slanted outline, which are taken for roads.
    """
    rows, cols = (np.flatnonzero(valid.any(axis)) for axis in (1, 0))
    box = np.s_[rows[0] : rows[-1] + 1, cols[0] : cols[-1] + 1]
    pixels = image[box]
    margins = [(span.start, size - span.stop) for span, size in zip(box, valid.shape)]
    return np.pad(_reflected(pixels, valid[box]), [*margins, (0, 0)], mode="symmetric")


def _reflected(pixels: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Reflect each pixel that is not `kept` in the nearest outline, until it lands inside."""
    if kept.all():
        return pixels
    nearest, own = nearest_flagged(kept), np.indices(kept.shape)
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


def nearest_flagged(flags: np.ndarray) -> np.ndarray:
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
