"""The rasters of one run. There may be thousands, so only the one being read is open."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import numpy as np
from rasterio import CRS

from ...core.addresses import short_name
from ...core.errors import RasterError
from ...core.geometry import Bounds, Point
from ...core.imagery.source import RasterInfo, Source
from .source import open_raster

SUFFIXES = (".tif", ".tiff", ".jp2", ".jpg", ".jpeg", ".png", ".img", ".vrt", ".mbtiles")
COMMON_CRS = "EPSG:3857"  # Conformal nearly everywhere, so chips stay square and north-up.


class _LastOpened(threading.local):
    def __init__(self) -> None:
        self.stack = ExitStack()
        self.identity = ""
        self.source: Source


_last = _LastOpened()


@dataclass(frozen=True)
class Reopened:
    """A `Source` that holds no handle, so it can also be sent to another machine."""

    location: str  # Unlike `info.address`, this may hold credentials.
    warp_to: str
    info: RasterInfo
    identity: str = field(
        default_factory=lambda: uuid4().hex
    )  # The same in a copy that has travelled.

    @classmethod
    def of(cls, address: str, warp_to: str = "") -> Reopened:
        """Look at a raster once."""
        with open_raster(address, warp_to) as source:
            local = Path(address).exists()
            return cls(source.info.address if local else address, warp_to, source.info)

    def read(
        self, bands: Sequence[int], bounds: Bounds, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """See `Source.read`."""
        return self._opened().read(bands, bounds, shape)

    def to_lon_lat(self, point: Point) -> Point | None:
        """See `Source.to_lon_lat`."""
        return self._opened().to_lon_lat(point)

    def _opened(self) -> Source:
        if _last.identity != self.identity:
            _last.identity = ""
            _last.stack.close()
            _last.source = _last.stack.enter_context(open_raster(self.location, self.warp_to))
            _last.identity = self.identity
        return _last.source


def open_rasters(addresses: Sequence[str]) -> list[Reopened]:
    """Each raster, and those in each folder, in one CRS."""
    listed = dict.fromkeys(found for address in addresses for found in _expand(address))
    sources = [Reopened.of(address) for address in listed]
    ((name, count),) = Counter(short_name(it.info.address) for it in sources).most_common(1)
    if count > 1:
        raise RasterError(
            f"Two rasters are called {name}, so their tile ids would clash. Rename one."
        )
    if len(sources) == 1:
        return sources
    if unplaced := next((it for it in sources if not it.info.crs_wkt), None):
        raise RasterError(
            f"{short_name(unplaced.info.address)} is not georeferenced, so it cannot share a "
            "layer with other rasters. Caption it alone."
        )
    systems = [CRS.from_wkt(wkt) for wkt in {source.info.crs_wkt for source in sources}]
    if all(crs == systems[0] for crs in systems):
        return sources
    return [
        Reopened.of(source.location, CRS.from_string(COMMON_CRS).to_wkt()) for source in sources
    ]


def _expand(address: str) -> list[str]:
    folder = Path(address)
    if not folder.is_dir():
        return [address]
    files = [it for it in sorted(folder.iterdir()) if it.suffix.lower() in SUFFIXES]
    # With none, the folder may be a raster itself, such as an ArcInfo grid.
    return [str(it) for it in files if not it.name.startswith(".")] or [address]
