"""Rectangles and polygons in map units, and how long a map unit is on the ground."""

from __future__ import annotations

import math
import struct
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

WGS84 = "EPSG:4326"
WGS84_RADIUS_M = 6_378_137.0
WGS84_ECCENTRICITY_SQUARED = 6.694_379_990_14e-3

Point = tuple[float, float]
Span = tuple[float, float]
Reproject = Callable[[Sequence[Point], str, str], list[Point]]  # See `Toolkit.reproject`.


class Bounds(NamedTuple):
    """A north-up rectangle in map units."""

    west: float
    south: float
    east: float
    north: float

    @classmethod
    def around(cls, rectangles: np.ndarray) -> Bounds:
        """Return the rectangle that holds all the rows of a (count, 4) array."""
        lows, highs = np.nanmin(rectangles[:, :2], 0), np.nanmax(rectangles[:, 2:], 0)
        return cls(*lows.tolist(), *highs.tolist())

    @property
    def width(self) -> float:
        """The extent from west to east."""
        return self.east - self.west

    @property
    def height(self) -> float:
        """The extent from south to north."""
        return self.north - self.south

    @property
    def centre(self) -> Point:
        """The middle."""
        return (self.west + self.east) / 2, (self.south + self.north) / 2

    @property
    def polygon(self) -> Polygon:
        """The same rectangle, anticlockwise from its south-west corner."""
        west, south, east, north = self
        return Polygon(
            (((west, south), (east, south), (east, north), (west, north), (west, south)),)
        )

    def intersection(self, other: Bounds) -> Bounds | None:
        """Return the part that both cover, if there is one."""
        shared = Bounds(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))
        return shared if shared.width > 0 and shared.height > 0 else None


class Polygon(NamedTuple):
    """An outline and then any holes. Each ring ends with its first point."""

    rings: Sequence[Sequence[Point]]

    @property
    def bounds(self) -> Bounds:
        """The rectangle around the outline."""
        xs, ys = zip(*self.rings[0])
        return Bounds(min(xs), min(ys), max(xs), max(ys))

    @property
    def wkb(self) -> bytes:
        """The polygon in well-known binary, which is how GDAL takes it."""
        return struct.pack("<BII", 1, 3, len(self.rings)) + b"".join(
            struct.pack(f"<I{2 * len(ring)}d", len(ring), *chain.from_iterable(ring))
            for ring in self.rings
        )

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        """The polygon as GeoJSON, which `shapely.geometry.shape` takes."""
        return {"type": "Polygon", "coordinates": self.rings}


@dataclass(frozen=True, eq=False)
class Area:
    """Polygons to work within. They may overlap."""

    edges: np.ndarray  # (count, 4): x and y of each edge's start and end
    polygon: np.ndarray  # (count,): the polygon that each edge belongs to
    crs: str = ""  # Empty for the CRS of whatever raster or layer it is applied to.

    @classmethod
    def of(cls, polygons: Iterable[Polygon], crs: str = "") -> Area:
        """Join polygons into an area."""
        rows = [
            (*start, *end, number)
            for number, polygon in enumerate(polygons)
            for ring in polygon.rings
            for start, end in zip(ring, ring[1:])
        ]
        table = np.array(rows, dtype=float).reshape(-1, 5)
        return cls(table[:, :4], table[:, 4], crs)

    def in_crs(self, crs: str, reproject: Reproject) -> Area:
        """Return the area in `crs`. If either CRS is unknown it stays put, as QGIS draws it."""
        if not (self.crs and crs and self.edges.size) or crs == self.crs:
            return self
        points = reproject(self.edges.reshape(-1, 2).tolist(), self.crs, crs)
        return Area(np.array(points).reshape(-1, 4), self.polygon, crs)

    @property
    def bounds(self) -> Bounds:
        """The rectangle around all polygons."""
        points = self.edges.reshape(-1, 2)
        return Bounds(*points.min(0).tolist(), *points.max(0).tolist())

    @property
    def digest(self) -> str:
        """A short name for the shape, by which a resumed run knows it again."""
        text = " ".join(sorted(f"{value:.9g}" for value in self.edges.ravel()))
        return f"{zlib.crc32(text.encode()):08x}"

    def touches(self, rectangles: np.ndarray) -> np.ndarray:
        """Flag the rows of a (count, 4) array of tiles' bounds that overlap the area."""
        touched = np.zeros(len(rectangles), dtype=bool)
        order = np.lexsort((rectangles[:, 1], rectangles[:, 3]))
        changes = np.flatnonzero(np.diff(rectangles[order, 1::2], axis=0).any(1)) + 1
        for band in np.split(order, changes) if len(order) else []:  # One row of a grid at a time.
            west, south, east, north = rectangles[band].T
            for start, stop in self.spans(south[0], north[0]):
                touched[band] |= (west < stop) & (east > start)
        return touched

    def spans(self, south: float, north: float) -> list[Span]:
        """Return the ranges of x that the area covers between two heights. They may overlap.

        They are the outline's pieces within that band, and the inside along its middle line.
        """
        low, high = self.edges[:, 1::2].min(1), self.edges[:, 1::2].max(1)
        near = (low < north) & (high > south)
        x0, y0, x1, y1 = self.edges[near].T
        slope = (x1 - x0) / np.where(y0 == y1, 1, y1 - y0)
        ends = [x + slope * (y.clip(south, north) - y) for x, y in ((x0, y0), (x1, y1))]
        middle = (south + north) / 2
        crosses = (y0 <= middle) != (y1 <= middle)
        crossings = (x0 + slope * (middle - y0))[crosses]
        crossings = crossings[np.lexsort((crossings, self.polygon[near][crosses]))]
        return [*zip(np.minimum(*ends), np.maximum(*ends)), *zip(crossings[::2], crossings[1::2])]


def metres_per_unit(around: Bounds, to_lon_lat: Callable[[Point], Point | None]) -> Point | None:
    """Measure one map unit along x and along y, on the ellipsoid at the centre of `around`.

    Returns None where the CRS does not say where on Earth that is.
    """
    x, y = around.centre
    step = min(around.width, around.height) / 100
    centre, east, north = map(to_lon_lat, [(x, y), (x + step, y), (x, y + step)])
    if centre is None or east is None or north is None or not abs(centre[1]) < 90:
        return None
    scale = _short_distance_m(centre, east) / step, _short_distance_m(centre, north) / step
    return scale if all(0 < metres < math.inf for metres in scale) else None


def _short_distance_m(start: Point, end: Point) -> float:
    """Measure the chord through the Earth, which holds across the antimeridian and the poles."""
    return math.dist(_geocentric(*start), _geocentric(*end))


def _geocentric(lon: float, lat: float) -> tuple[float, float, float]:
    lon, lat = math.radians(lon), math.radians(lat)
    radius = WGS84_RADIUS_M / math.sqrt(1 - WGS84_ECCENTRICITY_SQUARED * math.sin(lat) ** 2)
    return (
        radius * math.cos(lat) * math.cos(lon),
        radius * math.cos(lat) * math.sin(lon),
        radius * (1 - WGS84_ECCENTRICITY_SQUARED) * math.sin(lat),
    )
