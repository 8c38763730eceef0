"""An image with its mask, and the three ways to show the gaps in it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from .reflection import reflect
from .resample import fill_gaps, resize

MIN_COLLAR_SHARE = 0.1  # Less black or white than this is shadow or roof.
MIN_GLARE = 230  # Ground that saturates to white is about so bright at its rim.
FRINGE_PX = 8  # Compression smears a collar across one block, and mirroring would spread that.
MAX_SPECK_SHARE = 0.02  # Gaps so small draw no streaks, and get the quicker fill.
MAX_SMEAR = 20  # It moves the collar's colour by less than so many levels.

# Saturation is judged in so many blocks down an image, whose means compression leaves alone.
GLARE_BLOCKS, WHITE_BLOCK = 56, 245
MIN_RAGGED_SHARE = 0.12  # Of the lines that cross an outline, those that do so three times or more.
MIN_RAGGED_RIM, MIN_FADING_RIM = 190, 215  # The median of the first blocks outside, or the second.

PADDING, MIN_PADDING_SHARE, MIN_PADDING_STEP = 128, 0.02, 8  # libjpeg's grey for what is missing.


@dataclass(frozen=True, eq=False)
class MaskedImage:
    """Pixels as they were read. Each way of showing them resizes to a (rows, cols) `shape`."""

    rgb: np.ndarray  # (3, rows, cols) floats from 0 to 255.
    valid: np.ndarray  # (rows, cols) flags: False on NoData and under a mask.
    fill: np.ndarray | None = None  # Flags the pixels with a filler's value, such as pure black.

    @property
    def white(self) -> np.ndarray:
        """Flags for the pixels that have a bright filler's value."""
        is_filler = self.fill is not None and self.fill
        return np.asarray(is_filler & self.valid & (self.rgb.min(0) > 255 / 2))

    def has_glare(self) -> bool:
        """Tell whether the white is saturated ground, such as snow, and no collar.

        A collar ends abruptly along a plain line. Snow fades into the ground, or is ragged.
        """
        levels = np.where(self.white, 255, self.rgb.min(0))
        side = max(1, min(levels.shape) // GLARE_BLOCKS)
        rows, cols = (length // side for length in levels.shape)
        blocks = levels[: rows * side, : cols * side].reshape(rows, side, cols, side).mean((1, 3))
        white = _reaching_an_edge(blocks >= WHITE_BLOCK)
        first, second = (blocks[grown(white, far) & ~grown(white, far - 1)] for far in (1, 2))
        if not second.size:
            return False
        crossings = np.concatenate([np.diff(white, axis=axis).sum(axis) for axis in (0, 1)])
        is_ragged = (crossings >= 3).sum() >= MIN_RAGGED_SHARE * (crossings > 0).sum()
        return bool(
            np.median(second) >= MIN_FADING_RIM
            or (is_ragged and np.median(first) >= MIN_RAGGED_RIM)
        )

    def without_collar(self) -> MaskedImage:
        """Also mask the black or white border that a raster may have without declaring it."""
        blank = ~self.valid if self.fill is None else self.fill | ~self.valid
        if not (collar := _collar(blank)).any():
            return self
        ground, fringe = self.valid & ~collar, grown(collar, FRINGE_PX)
        if (ground & fringe).sum() > ground.sum() / 2:  # A narrow strip has no fringe to spare.
            fringe &= (self.rgb.max(0) < MAX_SMEAR) | (self.rgb.min(0) > 255 - MAX_SMEAR)
        return replace(self, valid=ground & ~fringe)

    def mirrored(self, shape: tuple[int, int]) -> np.ndarray:
        """Return RGB bytes with ground mirrored into the gaps. Only the model may see these."""
        if self.valid.all() or not self.valid.any():
            return _to_bytes(self.rgb, shape)
        if self.valid.mean() >= 1 - MAX_SPECK_SHARE:
            return _to_bytes(fill_gaps(self.rgb, self.valid), shape)
        cover = resize(self.valid.astype(np.float32), shape)
        ground = resize(self.rgb * self.valid, shape) / cover.clip(1e-6)
        return reflect(_to_bytes(ground, shape), cover >= cover.max() / 2)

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
    rim = values.max(0)[grown(outer, 1) & valid]
    return white if rim.size and np.median(rim) >= MIN_GLARE else white & ~outer


def has_padding(values: np.ndarray) -> bool:
    """Tell whether (3, rows, cols) bytes show a JPEG that was cut short: a slab of pure grey."""
    grey = (values == PADDING).all(0)
    if grey.mean() < MIN_PADDING_SHARE:
        return False
    slab = ~grown(~grey, 2)
    rim = values[:, grown(slab, 6) & ~grown(slab, 4)]  # Calm water fades into that grey.
    is_abrupt = not rim.size or np.median(abs(rim - float(PADDING)).max(0)) >= MIN_PADDING_STEP
    return bool(slab.mean() >= MIN_PADDING_SHARE and is_abrupt)


def _collar(blank: np.ndarray) -> np.ndarray:
    """Flag the blank pixels that reach the image's edge in a straight line."""
    if blank.mean() >= MIN_COLLAR_SHARE:
        collar = _reaching_an_edge(blank)
        if collar.mean() >= MIN_COLLAR_SHARE:
            return collar
    return np.zeros_like(blank)


def _reaching_an_edge(flags: np.ndarray) -> np.ndarray:
    reaching = np.zeros_like(flags)
    for turns in range(4):
        reaching |= np.rot90(np.logical_and.accumulate(np.rot90(flags, turns)), -turns)
    return reaching


def grown(flags: np.ndarray, margin_px: int) -> np.ndarray:
    """Return (rows, cols) flags that are also set within a margin of those that were."""
    wider = flags.copy()
    for _ in range(margin_px):
        for view in (wider, wider[::-1], wider.T, wider.T[::-1]):
            view[1:] |= view[:-1].copy()
    return wider
