"""An image with its mask, and the three ways to show the gaps in it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .resample import fill_gaps, resize

MIN_COLLAR_SHARE = 0.1  # Less black or white than this is shadow or roof.
MIN_GLARE = 230  # Ground that saturates to white is about so bright at its rim.
FRINGE_PX = 8  # Compression smears a collar across one block, and mirroring would spread that.


@dataclass(frozen=True, eq=False)
class MaskedImage:
    """Pixels as they were read. Each way of showing them resizes to a (rows, cols) `shape`."""

    rgb: np.ndarray  # (3, rows, cols) floats from 0 to 255.
    valid: np.ndarray  # (rows, cols) flags: False on NoData and under a mask.
    fill: np.ndarray | None = None  # Flags the pixels with a filler's value, such as pure black.

    def without_collar(self) -> MaskedImage:
        """Also mask the black or white border that a raster may have without declaring it."""
        blank = ~self.valid if self.fill is None else self.fill | ~self.valid
        return replace(self, valid=self.valid & ~_collar(blank))

    def mirrored(self, shape: tuple[int, int]) -> np.ndarray:
        """Return RGB bytes with ground mirrored into the gaps. Only the model may see these."""
        return _to_bytes(self.rgb if self.valid.all() else fill_gaps(self.rgb, self.valid), shape)

    def on_white(self, shape: tuple[int, int]) -> np.ndarray:
        """Return RGB bytes that are white in the gaps, for people to look at."""
        return _to_bytes(np.where(self.valid, self.rgb, np.float32(255)), shape)

    def with_alpha(self, shape: tuple[int, int]) -> np.ndarray:
        """Return RGBA bytes that are transparent in the gaps, or RGB bytes if there are none."""
        if self.valid.all():
            return _to_bytes(self.rgb, shape)
        opaque = resize(self.valid.astype(np.float32), shape) > 0.999
        return np.dstack([_to_bytes(self.rgb, shape), opaque * np.uint8(255)])


def _to_bytes(rgb: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Resize (3, rows, cols) floats, and return (rows, cols, 3) bytes."""
    return resize(rgb, shape).round().astype(np.uint8).transpose(1, 2, 0)


def white_ground(values: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Flag the white roofs among the (3, rows, cols) bytes that a NoData of 255 hides.

    The imagery's real edge cuts off a corner of the window, and does so abruptly.
    """
    white: np.ndarray = ~valid & (values == 255).all(0)
    if not white[[0, 0, -1, -1], [0, -1, 0, -1]].any():
        return white
    outer = _reaching_an_edge(white)
    rim = values.max(0)[_grown(outer, 1) & valid]
    return white if rim.size and np.median(rim) >= MIN_GLARE else white & ~outer


def _collar(blank: np.ndarray) -> np.ndarray:
    """Flag the blank pixels that reach the image's edge in a straight line, and their fringe."""
    if blank.mean() >= MIN_COLLAR_SHARE:
        collar = _reaching_an_edge(blank)
        if collar.mean() >= MIN_COLLAR_SHARE:
            return _grown(collar, FRINGE_PX)
    return np.zeros_like(blank)


def _reaching_an_edge(flags: np.ndarray) -> np.ndarray:
    reaching = np.zeros_like(flags)
    for turns in range(4):
        reaching |= np.rot90(np.logical_and.accumulate(np.rot90(flags, turns)), -turns)
    return reaching


def _grown(flags: np.ndarray, margin_px: int) -> np.ndarray:
    grown = flags.copy()
    for _ in range(margin_px):
        for view in (grown, grown[::-1], grown.T, grown.T[::-1]):
            view[1:] |= view[:-1].copy()
    return grown
