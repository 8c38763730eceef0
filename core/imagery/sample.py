"""A sample of a raster's pixels, from which its colours are decided."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from ..errors import ReadError
from ..geometry import Bounds

WINDOWS_ACROSS, WINDOW_PX, CELL_PX, OVERVIEW_PX = 12, 64, 16, 1024
Read = Callable[[Bounds, tuple[int, int]], tuple[np.ndarray, np.ndarray]]  # See `Rendering.read`.


class Window(NamedTuple):
    """Some neighbouring pixels."""

    values: np.ndarray  # (bands, rows, cols)
    valid: np.ndarray  # (rows, cols)
    corner: tuple[float, float]  # The first one's row and column.
    on_border: bool


def read_windows(
    read: Read, whole: Bounds, shape: tuple[int, int], across: int = WINDOWS_ACROSS
) -> Iterator[Window]:
    """Yield windows spread over a raster, from the top down, which suits a JPEG or a PNG."""
    height, width = whole.height / shape[0], whole.width / shape[1]
    side = min(shape[0], WINDOW_PX), min(shape[1], WINDOW_PX)
    tops, lefts = (
        np.unique(np.linspace(0, length - size, across).round())
        for length, size in zip(shape, side)
    )
    for top, left in product(tops, lefts):
        west, north = whole.west + left * width, whole.north - top * height
        bounds = Bounds(west, north - side[0] * height, west + side[1] * width, north)
        on_border = top in tops[[0, -1]] or left in lefts[[0, -1]]
        with suppress(ReadError):  # The tiles there will be recorded as failed.
            yield Window(*read(bounds, side), (top, left), on_border)


def read_overview(read: Read, whole: Bounds, shape: tuple[int, int]) -> Window:
    """Read a whole raster thinly, which finds a small patch of imagery that the windows miss."""
    thinned = min(shape[0], OVERVIEW_PX), min(shape[1], OVERVIEW_PX)
    return Window(*read(whole, thinned), (0, 0), on_border=True)


@dataclass(frozen=True, eq=False)
class Sample:
    """Pixels in small square cells, so that smooth parts can be told from textured ones."""

    values: np.ndarray  # (bands, cells, pixels), and 0 where they are not valid.
    valid: np.ndarray  # (cells, pixels)
    corners: np.ndarray  # (cells, 2): the row and column at which each begins.
    on_border: np.ndarray  # (cells,): whether each lies near the raster's edge.

    @classmethod
    def of(cls, windows: Sequence[Window]) -> Sample:
        """Cut windows of one size into cells."""
        values, valid, corners, on_border = map(np.array, zip(*windows))
        steps = np.array([*product(*(range(0, side, CELL_PX) for side in valid.shape[1:]))])
        return cls(
            _cells(np.where(valid, values.swapaxes(0, 1), 0)),
            _cells(valid),
            (corners[:, None] + steps).reshape(-1, 2),
            on_border.repeat(len(steps)),
        )

    @classmethod
    def take(cls, read: Read, whole: Bounds, shape: tuple[int, int]) -> Sample:
        """Sample a raster. Raises `ReadError` if none of it can be read."""
        windows = list(read_windows(read, whole, shape))
        if not any((valid & (values != values[:, :1, :1])).any() for values, valid, *_ in windows):
            windows = [read_overview(read, whole, shape)]
        return cls.of(windows)

    @property
    def pixels(self) -> np.ndarray:
        """The (bands, count) valid values."""
        pixels: np.ndarray = self.values[:, self.valid]
        return pixels

    @property
    def whole_cells(self) -> np.ndarray:
        """Flags for the cells that have no gap."""
        return np.asarray(self.valid.all(1))

    def around(self, cells: np.ndarray, reach_px: int) -> np.ndarray:
        """Flag the cells that are within reach of the flagged ones."""
        rows, cols = (abs(axis[:, None] - axis[cells]) <= reach_px for axis in self.corners.T)
        return np.asarray((rows & cols).any(1))

    def without(self, flags: np.ndarray) -> Sample:
        """Return the sample with some more of its (cells, pixels) masked."""
        return replace(self, valid=self.valid & ~flags)


def _cells(images: np.ndarray) -> np.ndarray:
    """Turn (..., windows, rows, cols) into (..., cells, pixels), padded with zeros."""
    *outer, _, rows, cols = images.shape
    padding = [(0, 0)] * (images.ndim - 2) + [(0, -rows % CELL_PX), (0, -cols % CELL_PX)]
    padded = np.pad(images, padding)
    blocks = padded.reshape(*outer, -1, CELL_PX, padded.shape[-1] // CELL_PX, CELL_PX)
    return blocks.swapaxes(-2, -3).reshape(*outer, -1, CELL_PX**2)
