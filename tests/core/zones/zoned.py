"""Zones over `write_raster`'s default ground, in metres east and south of its corner."""

import numpy as np
from made import NORTH, UTM, WEST
from tilescribe.core.geometry import WGS84_WKT
from tilescribe.core.shapes import Shape, reprojected
from tilescribe.core.toolkit import UserFeature, Vectors

TRUE_M2 = 1 / 0.9996**2  # Of a square metre on UTM's central meridian.


def ring(*points):
    return np.array([(WEST + x, NORTH - y) for x, y in (*points, points[0])], dtype=float)


def box(left, top, right, bottom):
    return ring((left, top), (left, bottom), (right, bottom), (right, top))


def polygons(*parts):
    """Each part is a ring, or a list of an outline and its holes."""
    parts = [part if isinstance(part, list) else [part] for part in parts]
    return Shape("Polygon", parts, is_multi=len(parts) > 1)


def zones(*shapes, crs=UTM, **columns):
    shapes = [polygons(shape) if isinstance(shape, np.ndarray) else shape for shape in shapes]
    rows = [{name: values[n] for name, values in columns.items()} for n in range(len(shapes))]
    fields = {name: type(values[0]) for name, values in columns.items()}
    return Vectors(crs, fields, [*map(UserFeature, shapes, rows)])


def in_degrees(backend, *shapes, **columns):
    shapes = [shape for shape, _ in zones(*shapes).features]
    moved = reprojected(shapes, UTM, WGS84_WKT, backend.toolkit.reproject)
    return zones(*moved, crs=WGS84_WKT, **columns)
