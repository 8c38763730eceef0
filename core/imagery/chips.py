"""Reads ground from a raster, and cuts chips: the squares of RGB bytes that the model sees."""

from __future__ import annotations

import numpy as np

from ..geometry import Bounds, Point
from .grid import Grid, Tile
from .image import MaskedImage
from .rendering import Rendering
from .source import Source

MIN_GROUND_SHARE = 0.25  # A tile with less imagery than this is blank,
MIN_STRIP_SHARE = 0.02  # unless it has this much,
MIN_NEARBY_SHARE = 0.45  # and that is this much of what a tile centred on it would have.
# A window is thinned as it is read if it is so many times the size at which it will be shown,
MAX_READ_SCALE = 4
MAX_READ_PX = 2200  # or if it is wider than this.


def read_image(
    source: Source, rendering: Rendering, bounds: Bounds, shape: tuple[int, int]
) -> MaskedImage:
    """Read the ground in `bounds`, with enough pixels to be shown at `shape`.

    Chips, thumbnails and exports all come through here. Raises `ReadError`.
    """
    whole = source.info.bounds
    if source.info.shape is None:
        return rendering.render(source, bounds, shape)
    shares = bounds.height / whole.height, bounds.width / whole.width
    rows, cols = (
        max(1, min(round(share * raster_px), MAX_READ_SCALE * shown_px, MAX_READ_PX))
        for share, raster_px, shown_px in zip(shares, source.info.shape, shape)
    )
    return rendering.render(source, bounds, (rows, cols))


def cut_chip(
    source: Source, rendering: Rendering, grid: Grid, tile: Tile, chip_px: int
) -> np.ndarray | None:
    """Return a tile's (chip_px, chip_px, 3) chip, or None if it is blank. Raises `ReadError`."""
    image = read_image(source, rendering, tile.bounds, (chip_px, chip_px)).without_collar()
    share = image.valid.mean()
    if share < MIN_STRIP_SHARE:
        return None
    if share < MIN_GROUND_SHARE:  # The rim of wide imagery, or all that a narrow corridor has?
        around = grid.centred_on(_centre_of(image.valid, tile.bounds)).bounds
        nearby = read_image(source, rendering, around, (chip_px, chip_px)).without_collar()
        if share < MIN_NEARBY_SHARE * nearby.valid.mean():
            return None
    # A raster smaller than a tile keeps its scale.
    rows, cols = (
        max(1, round(chip_px * axis.covered / axis.size)) for axis in (grid.rows, grid.cols)
    )
    return to_chip(image, (rows, cols), chip_px)


def to_chip(image: MaskedImage, shape: tuple[int, int], chip_px: int) -> np.ndarray:
    """Show an image at `shape` in the corner of a chip, and mirror it to fill the rest."""
    pixels, (rows, cols) = image.mirrored(shape), shape
    if rows == cols == chip_px:
        return pixels
    return np.pad(pixels, ((0, chip_px - rows), (0, chip_px - cols), (0, 0)), mode="symmetric")


def _centre_of(flags: np.ndarray, bounds: Bounds) -> Point:
    down, across = (np.argwhere(flags).mean(0) + 0.5) / flags.shape
    return bounds.west + across * bounds.width, bounds.north - down * bounds.height
