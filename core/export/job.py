"""What every writer is given, and what it may ask of the front end."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ..geometry import Point
from ..imagery.source import Source
from ..layer.pictures import Pictures
from ..layer.store import Record
from ..layer.tiles import Tiles


@dataclass(frozen=True)
class VectorFile:
    """A file with one polygon layer, in the terms of GDAL's drivers."""

    path: Path
    driver: str
    crs_wkt: str
    fields: Mapping[str, type]
    metadata: str | None = None
    layer_options: Mapping[str, str] = field(default_factory=dict)

    @property
    def dataset_options(self) -> dict[str, str]:
        """Older GDALs, and so older QGISes, warn of any GeoPackage version after 1.2."""
        return {"VERSION": "1.2"} if self.driver == "GPKG" else {}


class Toolkit(Protocol):
    """The libraries that a front end has and `core` has not."""

    def write_vectors(self, file: VectorFile, records: Sequence[Record]) -> None:
        """Create the file. Raises `StoreError`."""

    def to_lon_lat(self, crs_wkt: str, points: Sequence[Point]) -> list[Point]:
        """The points in WGS 84."""

    def encode(self, rgb: np.ndarray, kind: str) -> bytes:
        """(rows, cols, 3) bytes as a file of the kind "PNG" or "JPEG"."""

    def imagery(self, tiles: Tiles, source: dict[str, Any]) -> Source:
        """The raster that one of the layer's `sources` describes. Raises `RasterError`."""


@dataclass
class Job:
    """Tiles of one layer, on their way out."""

    tiles: Tiles
    records: Sequence[Record]  # With a "score" among their values if a search found them.
    toolkit: Toolkit
    query: str = ""
    progress: Callable[[int, int], None] = lambda _done, _total: None  # May raise `Cancelled`.
    notices: list[str] = field(default_factory=list)

    @cached_property
    def pictures(self) -> Pictures:
        """The imagery behind the tiles."""
        return Pictures(self.tiles, self.toolkit.imagery)
