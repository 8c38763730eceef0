"""The Source protocol: imagery as north-up pixels, wherever it comes from."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol, Union

import numpy as np

from ..addresses import short_name
from ..geometry import Bounds, Point, Span


class BandLabel(NamedTuple):
    """What a file says of a band."""

    description: str
    metadata: Mapping[str, str]


class Packing(NamedTuple):
    """A band's values are the numbers in the file times `scale`, plus `offset`."""

    scale: float = 1
    offset: float = 0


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
    labels: tuple[BandLabel, ...] = ()  # For each band, if the file was asked.
    packing: tuple[Packing, ...] = ()  # For each band, if any has a scale or an offset.
    no_data: tuple[float, ...] = ()  # The values that are declared to be holes.
    # The user's standing choices, as in a layer's style: bands, and a band's black and white.
    shown_bands: tuple[int, ...] = ()
    shown_ranges: Mapping[int, Span] = field(default_factory=dict)
    alias: str = ""
    service: str = ""  # For a web layer, the `service_digest` of its address.

    @property
    def name(self) -> str:
        """What its tiles call it: its file's name, unless the run needs another."""
        return self.alias or short_name(self.address)


class Source(Protocol):
    """A raster that can be read by window. Rotated and south-up files appear turned north-up."""

    @property
    def info(self) -> RasterInfo:
        """What it is."""

    def read(
        self, bands: Sequence[int], bounds: Bounds, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (bands, rows, cols) values, and flags that are False on NoData or under a mask.

        Bands count from 1, and come unpacked. An alpha band hides nothing. Raises `ReadError`.
        """

    def to_lon_lat(self, point: Point) -> Point | None:
        """Return a point in `OWN_DEGREES`, or None if its place on Earth is unknown."""


Address = Union[str, Path, Source]  # A path, a URL, or a raster that is already open.
OpenSource = Callable[[Address, str], Source]  # See `Backend.open_source`.
