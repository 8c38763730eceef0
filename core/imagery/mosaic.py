"""Reads a square of ground that may lie on several rasters, or partly on none."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..geometry import Bounds
from .chips import read_image
from .image import MaskedImage
from .rendering import Rendering
from .resample import resize
from .source import RasterInfo, Source


class Sheet(NamedTuple):
    """A raster in the colours of its run."""

    source: Source
    rendering: Rendering


def read_mosaic(sheets: Iterable[Sheet], frame: Bounds, side_px: int) -> MaskedImage:
    """Return `frame` at `side_px`. A sheet fills what those before it lack. Raises `ReadError`."""
    rgb, valid = np.zeros((3, side_px, side_px), np.float32), np.zeros((side_px, side_px), bool)
    for source, rendering in sheets:
        if (part := frame.intersection(source.info.bounds)) is None:
            continue
        rows, cols = window_of(part, frame, (side_px, side_px))
        lacking = ~valid[rows, cols]
        if lacking.any() and (part := _on_pixels(part, source.info)):
            shape = rows.stop - rows.start, cols.stop - cols.start
            image = read_image(source, rendering, part, shape).without_collar()
            lacking &= resize(image.valid.astype(np.float32), shape) > 0.999
            np.copyto(rgb[:, rows, cols], resize(image.rgb, shape), where=lacking)
            valid[rows, cols] |= lacking
    return MaskedImage(rgb, valid)


def window_of(part: Bounds, whole: Bounds, shape: tuple[int, int]) -> tuple[slice, slice]:
    """Return the rows and columns that `part` takes up in an image of `whole`."""
    down, across = shape[0] / whole.height, shape[1] / whole.width
    top, bottom = (round((whole.north - y) * down) for y in (part.north, part.south))
    left, right = (round((x - whole.west) * across) for x in (part.west, part.east))
    return slice(top, bottom), slice(left, right)


def _on_pixels(part: Bounds, info: RasterInfo) -> Bounds | None:
    """Round a window to the raster's pixels, so that every front end reads the same ones."""
    if info.shape is None:
        return part
    (rows, cols), (west, _, _, north) = window_of(part, info.bounds, info.shape), info.bounds
    if rows.start == rows.stop or cols.start == cols.stop:
        return None
    width, height = info.bounds.width / info.shape[1], info.bounds.height / info.shape[0]
    return Bounds(
        west + cols.start * width,
        north - rows.stop * height,
        west + cols.stop * width,
        north - rows.start * height,
    )
