"""The work that needs GDAL, PROJ or an image library, which `core` borrows from a backend."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, Union

import numpy as np

from .geometry import Point, Polygon

Value = Union[str, int, float, bytes, None]  # What a field of a vector file can hold.
ImageFormat = Literal["PNG", "JPEG"]
JPEG_QUALITY = 85


class Feature(NamedTuple):
    """One row of a vector file. A field that `values` lacks is null."""

    footprint: Polygon
    values: Mapping[str, Value]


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
        """GDAL's creation options. QGIS 3.22 warns of any GeoPackage version after 1.2."""
        return {"VERSION": "1.2"} if self.driver == "GPKG" else {}


class Toolkit(Protocol):
    """Reprojection, vector files and image encoding. A CRS is WKT, or a code like EPSG:4326."""

    def reproject(self, points: Sequence[Point], from_crs: str, to_crs: str) -> list[Point]:
        """Return the points in another CRS. Raises `CrsError`."""

    def is_same_crs(self, first: str, second: str) -> bool:
        """Tell whether two texts describe one CRS."""

    def write_vectors(self, file: VectorFile, features: Sequence[Feature]) -> None:
        """Create the file. Raises `StoreError`."""

    def encode(self, pixels: np.ndarray, image_format: ImageFormat) -> bytes:
        """Return an image file of (rows, cols, 3) RGB bytes, or (rows, cols, 4) RGBA ones."""
