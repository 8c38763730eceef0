"""Rectangles, polygons and areas, in map units."""

from __future__ import annotations

import math
import struct
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .edges import clamp, densify
from .errors import CrsError, RasterError

WGS84 = "EPSG:4326"
WGS84_WKT = (
    'GEOGCS["WGS 84",DATUM["WGS_1984",SPHEROID["WGS 84",6378137,298.257223563]],'
    'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433],AUTHORITY["EPSG","4326"]]'
)
WGS84_RADIUS_M = 6_378_137.0
MAX_AREA_VERTICES = 2_000_000
WORLD_WIDTHS = (360, 2 * math.pi * WGS84_RADIUS_M)  # In degrees, and in Mercator's metres.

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

    def grown(self, margin: float) -> Bounds:
        """Return the rectangle with a margin on every side."""
        west, south, east, north = self
        return Bounds(west - margin, south - margin, east + margin, north + margin)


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
    polygon: np.ndarray  # (count,): the polygon that each edge belongs to, in rising order
    crs: str = ""  # Empty for the CRS of whatever raster or layer it is applied to.
    origin: _Origin | None = None  # What `in_crs` made it from.

    @classmethod
    def of(cls, polygons: Iterable[Polygon], crs: str = "") -> Area:
        """Join polygons into an area, and close any open ring. Raises `RasterError`."""
        rows: list[tuple[float, ...]] = []
        for number, polygon in enumerate(polygons):
            for ring in filter(len, polygon.rings):
                ends = ring[1:] if tuple(ring[0]) == tuple(ring[-1]) else [*ring[1:], ring[0]]
                if len(rows) + len(ends) > MAX_AREA_VERTICES:
                    raise RasterError(
                        f"The area has more than the limit of {MAX_AREA_VERTICES:,} vertices. "
                        "Simplify it, or choose fewer polygons."
                    )
                rows += [(*start, *end, number) for start, end in zip(ring, ends)]
        table = np.array(rows, dtype=float).reshape(-1, 5)
        if not np.isfinite(table).all():
            raise RasterError("The area has a coordinate that is no finite number. Correct it.")
        return cls(table[:, :4], table[:, 4], crs)

    def in_crs(self, crs: str, reproject: Reproject) -> Area:
        """Return the area for use in `crs`. If either CRS is unknown it stays put, as in QGIS.

        Only its corners move, since no CRS holds the whole Earth. `near` gives its true shape.
        """
        if not (crs and self.edges.size):
            return self
        drawn = self.origin.drawn if self.origin else replace(self, crs=self.crs or crs)
        widths = world_width(drawn.crs, reproject), world_width(crs, reproject)
        area = replace(drawn, crs=crs, origin=_Origin(drawn, reproject, *widths))
        with suppress(CrsError):  # Some corner has no place in `crs`, though other parts may.
            area = replace(area, edges=_moved(drawn.edges, drawn.crs, crs, reproject))
        return area

    def near(self, bounds: Bounds) -> Area:
        """Return the area as it lies over `bounds`. Beyond them, parts of it may be missing.

        Long edges bend, and longitudes count as they do in `bounds`. Raises `CrsError`.
        """
        if self.origin is None:
            return self._meeting(bounds)
        area, reproject, drawn_world_width, own_world_width = self.origin
        if area.crs != self.crs:
            if window := window_around(bounds, self.crs, area.crs, reproject, drawn_world_width):
                area = area._meeting(window, drawn_world_width)
                area = area._with(*clamp(area.edges, window))
            if area.edges.size:
                area = area._with(*densify(area.edges))
                edges = _moved(area.edges, area.crs, self.crs, reproject)
                area = Area(edges, area.polygon)._unwrapped(own_world_width)
        return replace(area._meeting(bounds, own_world_width), crs=self.crs)

    def _with(self, edges: np.ndarray, rows: np.ndarray) -> Area:
        return Area(edges, self.polygon[rows], self.crs)

    def _meeting(self, bounds: Bounds, world_width: float = 0) -> Area:
        """Keep the polygons whose rectangles meet `bounds`, in any turn around the world."""
        if not self.edges.size:
            return self
        _, firsts, numbers = np.unique(self.polygon, return_index=True, return_inverse=True)
        west, south = np.minimum.reduceat(self.edges[:, :2], firsts).T
        east, north = np.maximum.reduceat(self.edges[:, :2], firsts).T
        level = (south < bounds.north) & (north > bounds.south)
        edges, polygon = [], []
        for turn, shift in enumerate([-world_width, 0, world_width] if world_width else [0]):
            kept = (level & (west + shift < bounds.east) & (east + shift > bounds.west))[numbers]
            edges.append(self.edges[kept] + np.array([shift, 0, shift, 0]))
            polygon.append(numbers[kept] + turn * len(firsts))
        return Area(np.concatenate(edges), np.concatenate(polygon), self.crs)

    def _unwrapped(self, world_width: float) -> Area:
        """Undo the jumps that short edges make across the antimeridian."""
        if not world_width:
            return self
        xs = self.edges[:, ::2].ravel()
        turns = (np.diff(xs, prepend=xs[0]) / world_width).round().cumsum().reshape(-1, 2)
        edges = self.edges.copy()
        edges[:, ::2] -= world_width * (turns - turns[self.polygon.searchsorted(self.polygon), :1])
        return replace(self, edges=edges)

    @property
    def bounds(self) -> Bounds:
        """The rectangle around all polygons."""
        points = self.edges.reshape(-1, 2)
        return Bounds(*points.min(0).tolist(), *points.max(0).tolist())

    @property
    def polygons(self) -> list[Polygon]:
        """The polygons that `of` joined."""
        jumps = (self.edges[1:, :2] != self.edges[:-1, 2:]).any(1) | (np.diff(self.polygon) != 0)
        rings: dict[float, list[list[Point]]] = {}
        for rows in filter(len, np.split(np.arange(len(self.edges)), np.flatnonzero(jumps) + 1)):
            ring = [(x, y) for x, y in self.edges[rows, :2].tolist()]
            rings.setdefault(self.polygon[rows[0]], []).append([*ring, ring[0]])
        return [*map(Polygon, rings.values())]

    @property
    def digest(self) -> str:
        """A short name for the shape, by which a resumed run knows it again."""
        text = " ".join(sorted(f"{value:.9g}" for value in self.edges.ravel()))
        return f"{zlib.crc32(text.encode()):08x}"

    def touches(self, rectangles: np.ndarray) -> np.ndarray:
        """Flag the rows of a (count, 4) array of tiles' bounds that overlap the area."""
        touched = np.zeros(len(rectangles), dtype=bool)
        if np.isnan(rectangles).all():
            return touched
        area = self.near(Bounds.around(rectangles))
        order = np.lexsort((rectangles[:, 1], rectangles[:, 3]))
        changes = np.flatnonzero(np.diff(rectangles[order, 1::2], axis=0).any(1)) + 1
        for band in np.split(order, changes):  # One row of a grid at a time.
            west, south, east, north = rectangles[band].T
            for start, stop in area.spans(south[0], north[0]):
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


class _Origin(NamedTuple):
    """An area as it was drawn, and the way from its CRS to another."""

    drawn: Area
    reproject: Reproject
    drawn_world_width: float  # See `world_width`.
    world_width: float


def window_around(
    bounds: Bounds, from_crs: str, to_crs: str, reproject: Reproject, width: float
) -> Bounds | None:
    """Return a rectangle in `to_crs`, whose `world_width` is `width`, around `bounds`.

    There is none if they are too wide, or have no place there.
    """
    lattice = np.stack(np.meshgrid(*np.linspace(bounds[:2], bounds[2:], 9).T), axis=-1)
    try:
        xs, ys = _moved(lattice, from_crs, to_crs, reproject).reshape(-1, 2).T
    except CrsError:
        return None
    if width:
        xs = xs - width * ((xs - xs[0]) / width).round()
        if np.ptp(xs) > width / 2:
            return None
    window = Bounds(xs.min(), ys.min(), xs.max(), ys.max())
    return window.grown(max(window.width, window.height) / 20)


def wrap_longitudes(points: Sequence[Point]) -> list[Point]:
    """Put the first point's longitude within 180 degrees of Greenwich, and the others beside it."""
    first = math.remainder(points[0][0], 360)
    return [(lon - 360 * round((lon - first) / 360), lat) for lon, lat in points]


def _moved(points: np.ndarray, from_crs: str, to_crs: str, reproject: Reproject) -> np.ndarray:
    """Reproject an array in which x and y take turns."""
    if from_crs == to_crs:
        return points
    return np.reshape(reproject(points.reshape(-1, 2).tolist(), from_crs, to_crs), points.shape)


def world_width(crs: str, reproject: Reproject) -> float:
    """Return the map units after which x comes round to the same place, or 0 if it never does."""
    for width in WORLD_WIDTHS:
        with suppress(CrsError):
            places = wrap_longitudes(reproject([(1, 1), (1 + width, 1)], crs, WGS84))
            if math.dist(*places) < 1e-8:
                return width
    return 0
