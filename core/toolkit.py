"""The work that needs GDAL, PROJ or an image library, which `core` borrows from a backend."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple, Protocol, TypeVar, Union

import numpy as np

from .errors import StoreError
from .geometry import Bounds, Point, Polygon
from .shapes import MULTI, POLYGON, Shape

Value = Union[str, int, float, bytes, None]  # What a field of a vector file can hold.
ImageFormat = Literal["PNG", "JPEG"]
Embeddings = Callable[[slice], np.ndarray]  # Returns those of some features, as rows.
Item = TypeVar("Item")
_ONE_TYPE = ("GPKG", "ESRI Shapefile")  # These drivers hold no polygon beside a multipolygon.
JPEG_QUALITY = 85
BUFFER_SEGMENTS = 4  # In a quarter circle.
LONGITUDE_NAMES, LATITUDE_NAMES = ("lon", "long", "lng", "longitude"), ("lat", "latitude")
CSV_OPTIONS = {  # GDAL's, by which it finds a table's points. It finds a column WKT by itself.
    "X_POSSIBLE_NAMES": ",".join([*LONGITUDE_NAMES, "x", "easting"]),
    "Y_POSSIBLE_NAMES": ",".join([*LATITUDE_NAMES, "y", "northing"]),
}
PLAIN_KEYS = ("", "fid", "ogc_fid")  # A key column of any other name is a field of the user's.


class Feature(NamedTuple):
    """One row of a vector file. A field that `values` lacks is null."""

    footprint: Polygon | Shape | None
    values: Mapping[str, Value]


class UserFeature(NamedTuple):
    """One row of a user's vector layer, with a value or None for each of its fields."""

    shape: Shape | None
    values: Mapping[str, Value]


@dataclass(frozen=True)
class Vectors:
    """A user's vector layer in memory. Dates, times and lists count as text."""

    crs_wkt: str  # Empty where it has none.
    fields: Mapping[str, type]
    features: Sequence[UserFeature]
    path: Path | None = None  # The file that it came from, which no output may replace.
    name: str = ""  # The layer's.
    fids: Sequence[int] = ()  # The ids by which GDAL or QGIS knows the features.


class Region(Protocol):
    """Valid polygons in a plane, which may be none at all."""

    area: float  # In square map units.

    @property
    def bounds(self) -> Bounds:
        """The rectangle around it, if it has any area."""

    @property
    def shape(self) -> Shape | None:
        """Its polygons, if it has any."""

    def within(self, other: Region | Bounds) -> Region:
        """Return the part that `other` covers."""

    def without(self, other: Region) -> Region:
        """Return the part that `other` leaves."""


@dataclass(frozen=True)
class VectorFile:
    """A file with one layer, in the terms of GDAL's drivers."""

    path: Path
    driver: str
    crs_wkt: str
    fields: Mapping[str, type]
    metadata: str | None = None
    layer_options: Mapping[str, str] = field(default_factory=dict)
    geometry_type: str = POLYGON  # As GeoJSON names it, or "Unknown" for a mixture.
    layer: str = "tiles"

    @property
    def dataset_options(self) -> dict[str, str]:
        """GDAL's creation options. QGIS 3.22 warns of any GeoPackage version after 1.2."""
        return {"VERSION": "1.2"} if self.driver == "GPKG" else {}

    def holding(self, geometry_types: Collection[str]) -> VectorFile:
        """Return the file with the one type that suits features of all these."""
        kinds = {name.removeprefix(MULTI) for name in geometry_types} or {POLYGON}
        if len(kinds) > 1 and self.driver == "ESRI Shapefile":
            raise StoreError(
                "A Shapefile cannot mix points, lines and polygons. Choose GeoPackage."
            )
        if len(kinds) > 1 or (len(geometry_types) > 1 and self.driver not in _ONE_TYPE):
            return replace(self, geometry_type="Unknown")
        prefix = MULTI * any(name.startswith(MULTI) for name in geometry_types)
        return replace(self, geometry_type=prefix + kinds.pop())


def geometry_types_of(features: Iterable[Feature]) -> set[str]:
    """Return the types of some features' geometry, as GeoJSON names them."""
    return {Shape.of(shape).geometry_type for shape, _ in features if shape}


def in_type(features: Iterable[Feature], geometry_type: str) -> Iterable[Feature]:
    """Return the features as a layer of that type takes them."""
    if not geometry_type.startswith(MULTI):
        return features
    return (
        Feature(shape and replace(Shape.of(shape), is_multi=True), values)
        for shape, values in features
    )


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Yield the items in lists of `size`, as `itertools.batched` does from Python 3.12."""
    remaining = iter(items)
    return iter(lambda: [*islice(remaining, size)], [])


class Toolkit(Protocol):
    """Reprojection, overlay, vector files and images. A CRS is WKT, or a code like EPSG:4326."""

    def reproject(self, points: Sequence[Point], from_crs: str, to_crs: str) -> list[Point]:
        """Return the points in another CRS. Raises `CrsError`."""

    def is_same_crs(self, first: str, second: str) -> bool:
        """Tell whether two texts describe one CRS."""

    def region(self, shapes: Iterable[Polygon | Shape]) -> Region:
        """Join the polygons among `shapes`, and mend any that cross themselves."""

    def buffer(self, shape: Shape, distance: float) -> Shape | None:
        """Return the ground within `distance` map units of a shape, with square ends."""

    def vector_layers(self, path: Path) -> list[str]:
        """List a file's layers that have geometry. Raises `StoreError`."""

    def read_vectors(self, path: Path, layer: str) -> Vectors:
        """Read one layer, with curves straightened and heights dropped. Raises `StoreError`."""

    def write_vectors(self, file: VectorFile, features: Iterable[Feature]) -> None:
        """Create the file, with few of its features in memory at once. Raises `StoreError`."""

    def write_parquet(
        self, file: VectorFile, features: Iterable[Feature], embeddings: Embeddings
    ) -> None:
        """Create a GeoParquet file. Raises `StoreError`, also if pyarrow is missing."""

    def write_raster(self, path: Path, values: np.ndarray, bounds: Bounds, crs_wkt: str) -> None:
        """Create a GeoTIFF of (rows, cols) 32-bit floats, with NaN for NoData."""

    def encode(self, pixels: np.ndarray, image_format: ImageFormat) -> bytes:
        """Return an image file of (rows, cols, 3) RGB bytes, or (rows, cols, 4) RGBA ones."""


def not_vectors(path: Path, cause: str) -> StoreError:
    """Return the error for a user's vector file that does not open."""
    return StoreError(
        f"{path.name} cannot be read as a vector file ({cause}). "
        "Give a GeoPackage, Shapefile, GeoJSON or KML file."
    )


def decode_text(stored: bytes) -> str:
    """Read text that states no encoding, as in an old Shapefile: UTF-8, or else Windows-1252."""
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored.decode("cp1252", errors="replace")
