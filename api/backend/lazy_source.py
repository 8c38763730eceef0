"""A raster that is open only while it is read, since a run may have thousands."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from uuid import uuid4

import numpy as np

from ...core.geometry import Bounds, Point
from ...core.imagery.locations import locate
from ...core.imagery.source import RasterInfo, Source
from .source import open_raster


class _OpenRaster(threading.local):
    """The one raster that a thread has open."""

    def __init__(self) -> None:
        self._stack, self._key = ExitStack(), ""
        self._source: Source

    def get(self, key: str, location: str, crs: str) -> Source:
        if key != self._key:
            self.close(self._key)
            self._source, self._key = self._stack.enter_context(open_raster(location, crs)), key
        return self._source

    def close(self, key: str) -> None:
        if key == self._key:
            self._key = ""
            self._stack.close()


_open_raster = _OpenRaster()


@dataclass(frozen=True)
class LazySource:
    """A `Source` that holds no handle, so it can also be sent to another machine."""

    key: str  # The same in a copy that has travelled.
    location: str = field(repr=False)  # Unlike `info.address`, this may hold credentials.
    crs: str
    info: RasterInfo

    @classmethod
    def open(cls, address: str, crs: str = "") -> LazySource:
        """Look at a raster. Its file is closed when another is read, or this is dropped."""
        key = uuid4().hex
        info = _open_raster.get(key, address, crs).info
        is_local = locate(address) or os.path.isdir(address)  # noqa: PTH112 (never raises)
        source = cls(key, info.address if is_local else address, crs, info)
        weakref.finalize(source, _open_raster.close, key)
        return source

    def read(
        self, bands: Sequence[int], bounds: Bounds, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """See `Source.read`."""
        return _open_raster.get(self.key, self.location, self.crs).read(bands, bounds, shape)

    def to_lon_lat(self, point: Point) -> Point | None:
        """See `Source.to_lon_lat`."""
        return _open_raster.get(self.key, self.location, self.crs).to_lon_lat(point)
