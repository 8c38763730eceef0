"""The Source protocol: imagery as north-up pixels, wherever it comes from."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Union

import numpy as np

from ..geometry import Bounds, Point


@dataclass(frozen=True, eq=False)
class RasterInfo:
    """What a raster is, apart from its pixels."""

    address: str  # Where it is, without credentials.
    bounds: Bounds
    shape: tuple[int, int] | None  # Rows and columns. A web layer has no pixels of its own.
    crs_wkt: str  # Empty where there is none.
    roles: tuple[str, ...]  # For each band: red, green, blue, alpha or other.
    dtype: np.dtype
    palette: np.ndarray | None = None  # (entries, 4) RGBA bytes, for band 1.
    shown_bands: tuple[int, ...] = ()  # The user's standing choice, as in a layer's style.


class Source(Protocol):
    """A raster that can be read by window. Rotated and south-up files appear turned north-up."""

    @property
    def info(self) -> RasterInfo:
        """What it is."""

    def read(
        self, bands: Sequence[int], bounds: Bounds, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (bands, rows, cols) values, and flags that are False on NoData or under a mask.

        Bands count from 1. An alpha band hides nothing here. Raises `ReadError`.
        """

    def to_lon_lat(self, point: Point) -> Point | None:
        """Return a point in degrees, on any datum, or None if its place on Earth is unknown."""


Address = Union[str, Path, Source]  # A path, a URL, or a raster that is already open.
OpenSource = Callable[[Address, str], Source]  # See `Backend.open_source`.
