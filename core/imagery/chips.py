"""Cuts the chip for a tile: the square of RGB bytes that the model sees."""

from __future__ import annotations

import numpy as np

from ..geometry import Bounds
from .grid import Grid, Tile
from .rendering import Rendering
from .resample import fill_gaps, resize
from .source import Source

MIN_GROUND_SHARE = 0.25  # A tile with less imagery than this is blank.
MIN_COLLAR_SHARE = 0.1  # Less black or white than this is shadow or roof.
FRINGE_PX = 8  # Compression smears a collar across one block, and mirroring would spread that.
MAX_READ_SCALE = 4  # A window wider than this many chips is thinned as it is read.


def cut_chip(
    source: Source, rendering: Rendering, grid: Grid, tile: Tile, chip_px: int
) -> np.ndarray | None:
    """The (chip_px, chip_px, 3) chip, or None where the tile is blank. Raises `ReadError`."""
    rows, cols = (min(side, MAX_READ_SCALE * chip_px) for side in tile.shape)
    rgb, valid, blank = rendering.colour(source, tile.bounds, (rows, cols))
    valid = valid & ~_collar(blank | ~valid)
    if valid.mean() < MIN_GROUND_SHARE:
        return None
    if not valid.all():
        rgb = fill_gaps(rgb, valid)
    # A raster smaller than a tile keeps its scale, and is mirrored to fill the chip.
    rows, cols = (max(1, round(chip_px * a.covered / a.size)) for a in (grid.rows, grid.cols))
    chip = resize(rgb, (rows, cols)).round().astype(np.uint8).transpose(1, 2, 0)
    return np.pad(chip, ((0, chip_px - rows), (0, chip_px - cols), (0, 0)), mode="symmetric")


def picture(
    source: Source, rendering: Rendering, bounds: Bounds, shape: tuple[int, int]
) -> np.ndarray:
    """Any ground within the raster as (rows, cols, 3) bytes, white where there is no data."""
    whole, read = source.info.bounds, shape
    if source.info.shape:
        shares = bounds.height / whole.height, bounds.width / whole.width
        rows, cols = (
            max(1, min(round(share * pixels), 2 * side))
            for share, pixels, side in zip(shares, source.info.shape, shape)
        )
        read = rows, cols
    rgb, valid, _ = rendering.colour(source, bounds, read)
    image = resize(np.where(valid, rgb, np.float32(255)), shape)
    return np.ascontiguousarray(image.round().astype(np.uint8).transpose(1, 2, 0))


def _collar(blank: np.ndarray) -> np.ndarray:
    """The blank pixels that reach the tile's edge in a straight line, with their fringe."""
    collar = np.zeros_like(blank)
    if blank.mean() >= MIN_COLLAR_SHARE:
        for turns in range(4):
            collar |= np.rot90(np.logical_and.accumulate(np.rot90(blank, turns)), -turns)
    if collar.mean() < MIN_COLLAR_SHARE:
        return np.zeros_like(blank)
    for _ in range(FRINGE_PX):
        for view in (collar, collar[::-1], collar.T, collar.T[::-1]):
            view[1:] |= view[:-1].copy()
    return collar
