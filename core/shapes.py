"""The geometry of a user's feature: points, lines or polygons, one or several."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np

from .geometry import Bounds, Polygon, Reproject

POINT, LINE, POLYGON, MULTI = "Point", "LineString", "Polygon", "Multi"
_KINDS = (POINT, LINE, POLYGON)  # In the order of their codes in WKB, and of their dimensions.

Part = Sequence[np.ndarray]  # (points, 2) arrays: a point, a line, or an outline and its holes.


@dataclass(frozen=True, eq=False)
class Shape:
    """One or more parts of one kind, in two dimensions."""

    kind: str
    parts: Sequence[Part]
    is_multi: bool = False

    @classmethod
    def from_wkb(cls, wkb: bytes | None) -> Shape | None:
        """Read well-known binary that has no curves or heights. An empty shape is None.

        Of a mixed collection, only the parts of the highest dimension are kept.
        """
        if not wkb or not (found := list(_read_parts(BytesIO(wkb)))):
            return None
        kind = max((kind for kind, _ in found), key=_KINDS.index)
        parts = [part for own_kind, part in found if own_kind == kind]
        return cls(kind, parts, is_multi=_read_header(BytesIO(wkb))[1] > len(_KINDS))

    @classmethod
    def of(cls, shape: Polygon | Shape) -> Shape:
        """Return a footprint of either class as a `Shape`."""
        if isinstance(shape, Shape):
            return shape
        return cls(POLYGON, [[np.array(ring, dtype=float) for ring in shape.rings]])

    @property
    def geometry_type(self) -> str:
        """The type's name in GeoJSON, such as MultiPolygon."""
        return MULTI * self.is_multi + self.kind

    @property
    def points(self) -> np.ndarray:
        """The (count, 2) vertices of all parts."""
        return np.concatenate([path for part in self.parts for path in part])

    @property
    def bounds(self) -> Bounds:
        """The rectangle around all parts."""
        points = self.points
        return Bounds(*points.min(0).tolist(), *points.max(0).tolist())

    @property
    def polygons(self) -> list[Polygon]:
        """The parts, if they are polygons."""
        parts = self.parts if self.kind == POLYGON else ()
        return [Polygon([list(map(tuple, ring.tolist())) for ring in part]) for part in parts]

    @property
    def solid_parts(self) -> list[Shape]:
        """Each polygon on its own, less the rings that have too few points to enclose anything."""
        parts = (part for part in self.parts if self.kind == POLYGON and len(part[0]) > 3)
        return [Shape(POLYGON, [[ring for ring in part if len(ring) > 3]]) for part in parts]

    @property
    def filled_rings(self) -> list[Shape]:
        """Each of the polygons' rings, holes too, as a polygon of its own."""
        return [Shape(POLYGON, [[ring]]) for part in self.parts for ring in part]

    def with_points(self, points: np.ndarray) -> Shape:
        """Return the shape with other places for its `points`."""
        lengths = [len(path) for part in self.parts for path in part]
        paths = iter(np.split(points, np.cumsum(lengths[:-1], dtype=int)))
        return Shape(self.kind, [[next(paths) for _ in part] for part in self.parts], self.is_multi)

    @property
    def wkb(self) -> bytes:
        """The shape in well-known binary, which is how GDAL takes it."""
        code = _KINDS.index(self.kind) + 1
        header = struct.pack("<BII", 1, code + 3, len(self.parts)) if self.is_multi else b""
        return header + b"".join(_part_wkb(code, part) for part in self.parts)

    def wkt(self, decimals: int) -> str:
        """Return the shape in well-known text."""

        def listed(items: Sequence[Any], write: Callable[[Any], str]) -> str:
            return f"({','.join(map(write, items))})"

        def path_text(path: np.ndarray) -> str:
            return listed(path.tolist(), lambda xy: f"{xy[0]:.{decimals}f} {xy[1]:.{decimals}f}")

        def part_text(part: Part) -> str:
            return listed(part, path_text) if self.kind == POLYGON else path_text(part[0])

        text = listed(self.parts, part_text) if self.is_multi else part_text(self.parts[0])
        return f"{self.geometry_type.upper()} {text}"

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        """The shape as GeoJSON, which `shapely.geometry.shape` takes."""
        parts: list[Any] = [[path.tolist() for path in part] for part in self.parts]
        if self.kind != POLYGON:
            parts = [path[0] if self.kind == POINT else path for (path,) in parts]
        return {"type": self.geometry_type, "coordinates": parts if self.is_multi else parts[0]}


def reprojected(
    shapes: Sequence[Shape | None], from_crs: str, to_crs: str, reproject: Reproject
) -> list[Shape | None]:
    """Move the vertices of many shapes, in one call of `reproject`. Raises `CrsError`."""
    if not (groups := [shape.points for shape in shapes if shape]):
        return list(shapes)
    points = np.array(reproject(np.concatenate(groups).tolist(), from_crs, to_crs))
    moved = iter(np.split(points, np.cumsum([*map(len, groups)])))
    return [shape and shape.with_points(next(moved)) for shape in shapes]


def _part_wkb(code: int, part: Part) -> bytes:
    header = struct.pack("<BI", 1, code)
    if code == 1:
        return header + part[0].astype("<f8").tobytes()
    paths = b"".join(struct.pack("<I", len(path)) + path.astype("<f8").tobytes() for path in part)
    return header + (struct.pack("<I", len(part)) if code == 3 else b"") + paths


def _read_header(stream: BytesIO) -> tuple[str, int]:
    """Return the byte order and the type's code."""
    order = "<" if stream.read(1) == b"\1" else ">"
    return order, struct.unpack(f"{order}I", stream.read(4))[0]


def _read_parts(stream: BytesIO) -> Iterator[tuple[str, Part]]:
    """Yield the parts that are not empty, however deep in collections they lie."""
    order, code = _read_header(stream)

    def count() -> int:
        return int(struct.unpack(f"{order}I", stream.read(4))[0])

    def path(length: int) -> np.ndarray:
        return np.frombuffer(stream.read(16 * length), f"{order}f8").reshape(-1, 2).astype(float)

    if code == 1:
        if not np.isnan(point := path(1)).all():
            yield POINT, [point]
    elif code == 2:
        if len(line := path(count())):
            yield LINE, [line]
    elif code in (3, 17):  # The latter is a triangle.
        if rings := [_closed(ring) for _ in range(count()) if len(ring := path(count()))]:
            yield POLYGON, rings
    else:
        for _ in range(count()):
            yield from _read_parts(stream)


def _closed(ring: np.ndarray) -> np.ndarray:
    return ring if (ring[0] == ring[-1]).all() else np.concatenate([ring, ring[:1]])
