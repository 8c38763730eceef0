"""True areas on the WGS 84 ellipsoid, and the way of a polygon into a layer's CRS."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..errors import CrsError
from ..geometry import WGS84, WGS84_RADIUS_M, Bounds, Reproject, window_around, world_width
from ..layer.tile_layer import TileLayer
from ..shapes import POLYGON, Shape, reprojected
from ..toolkit import Region, Toolkit

ECCENTRICITY = 0.0818191908426215
STEP_DEGREES, STEP_UNITS = 0.001, 100  # An edge so short strays by a millimetre in another CRS.
MAX_NEW_PIECES = 50_000
PATCH_M = 4000  # Over so much ground, a projection's scale changes evenly to a part in a million.


def areas_m2(regions: Sequence[Region], crs: str, layer: TileLayer, toolkit: Toolkit) -> np.ndarray:
    """Measure regions in `crs`. Where it has no place on Earth, the layer's units serve."""
    if layer.crs_wkt:
        try:
            return _on_ellipsoid([region.shape for region in regions], crs, toolkit.reproject)
        except CrsError:
            if not toolkit.is_same_crs(crs, layer.crs_wkt):
                raise
    unit_x, unit_y = layer.settings.sources[0].unit_m
    return np.array([region.area * unit_x * unit_y for region in regions])


def square_unit_m2(points: np.ndarray, layer: TileLayer, toolkit: Toolkit) -> np.ndarray:
    """Return the area of a square map unit at each of (count, 2) points of a layer."""
    unit_m = np.array(layer.settings.sources[0].unit_m)
    if layer.crs_wkt and len(points):
        patches = np.floor((points - points.min(0)) * unit_m / PATCH_M).astype(np.int64)
        keys = patches[:, 0] << 32 | patches[:, 1]
        _, firsts, patch = np.unique(keys, return_index=True, return_inverse=True)
        side = 100 / unit_m
        centres = points[firsts, None] + side * [[0, 0], [1, 0], [0, 1]]
        rings = centres.reshape(-1, 1, 2) + side * (
            np.array(Bounds(0, 0, 1, 1).polygon.rings) - 0.5
        )
        with suppress(CrsError):
            squares = [Shape(POLYGON, [[ring]]) for ring in rings]
            scales = _on_ellipsoid(squares, layer.crs_wkt, toolkit.reproject) / side.prod()
            middle, beside = np.split(scales.reshape(-1, 3)[patch], [1], axis=1)
            offsets = (points - points[firsts][patch]) / side
            return np.asarray(middle[:, 0] + ((beside - middle) * offsets).sum(1))
    return np.full(len(points), unit_m.prod())


def over_layer(
    regions: Sequence[Region], crs: str, layer: TileLayer, toolkit: Toolkit
) -> list[Region]:
    """Return regions in a layer's CRS. Far from its tiles, parts of them may be missing."""
    if not layer.crs_wkt:
        return list(regions)
    reproject, bounds = toolkit.reproject, Bounds.around(layer.bounds)
    from_width, to_width = world_width(crs, reproject), world_width(layer.crs_wkt, reproject)
    if window := window_around(bounds, layer.crs_wkt, crs, reproject, from_width):
        shapes = [_near(region, window, from_width) for region in regions]
    else:
        shapes = [region.shape for region in regions]
    if not toolkit.is_same_crs(crs, layer.crs_wkt):
        shapes = reprojected(_densified(shapes, from_width), crs, layer.crs_wkt, reproject)
    elif not window:
        return list(regions)
    return [
        toolkit.region([_beside(shape, bounds.centre[0], to_width)] if shape else [])
        for shape in shapes
    ]


def _near(region: Region, window: Bounds, width: float) -> Shape | None:
    """Return the part of `region` within `window`, in any turn around a world of that width."""
    parts = []
    for shift in (-width, 0, width) if width else (0,):
        turned = window._replace(west=window.west + shift, east=window.east + shift)
        if region.area and (shared := turned.intersection(region.bounds)):
            shape = (region if shared == region.bounds else region.within(turned)).shape
            parts += [*shape.parts] if shape else []
    return Shape(POLYGON, parts, is_multi=True) if parts else None


def _beside(shape: Shape, x: float, width: float) -> Shape:
    """Count longitudes as they are counted around `x`, with no jump at the antimeridian."""

    def unwrapped(ring: np.ndarray) -> np.ndarray:
        turns = np.r_[0, (np.diff(ring[:, 0]) / width).round().cumsum()]
        turns += round((np.mean(ring[:, 0] - width * turns) - x) / width)
        return np.asarray(ring - np.outer(turns, [width, 0]))

    if not width:
        return shape
    return Shape(POLYGON, [[*map(unwrapped, part)] for part in shape.parts], is_multi=True)


def _densified(shapes: Sequence[Shape | None], width: float) -> list[Shape | None]:
    """Cut the long edges into pieces, so that they can bend. `width` is their CRS's world's."""
    rings = (ring for shape in shapes if shape for part in shape.parts for ring in part)
    length = sum(np.hypot(*np.diff(ring, axis=0).T).sum() for ring in rings)
    step = max(STEP_DEGREES if width == 360 else STEP_UNITS, length / MAX_NEW_PIECES)

    def dense(ring: np.ndarray) -> np.ndarray:
        counts = np.ceil(np.hypot(*np.diff(ring, axis=0).T) / step).clip(1)
        corners = np.r_[0, counts.cumsum()]
        return np.column_stack(
            [np.interp(np.arange(corners[-1] + 1), corners, xs) for xs in ring.T]
        )

    return [
        shape and Shape(POLYGON, [[*map(dense, part)] for part in shape.parts], is_multi=True)
        for shape in shapes
    ]


def _on_ellipsoid(shapes: Sequence[Shape | None], crs: str, reproject: Reproject) -> np.ndarray:
    dense = _densified(shapes, world_width(crs, reproject))
    return np.array(
        [
            sum(_ring_m2(outline) - sum(map(_ring_m2, holes)) for outline, *holes in shape.parts)
            if shape
            else 0.0
            for shape in reprojected(dense, crs, WGS84, reproject)
        ]
    )


def _ring_m2(ring: np.ndarray) -> float:
    """Measure a ring of longitudes and latitudes on Lambert's equal-area cylinder."""
    if abs(ring[:, 1]).max() > 90 + 1e-6:
        raise CrsError(
            "The polygons have latitudes beyond 90 degrees, so their file states the wrong CRS. "
            "Save them with the right one."
        )
    steps = np.radians((np.diff(ring[:, 0]) + 180) % 360 - 180)
    heights = _area_from_equator(ring[:, 1])
    is_around_pole = abs(steps.sum()) > np.pi
    heights -= _area_from_equator(np.copysign(90, ring[0, 1])) if is_around_pole else heights[0]
    return float(abs(steps @ (heights[:-1] + heights[1:])) / 2)


def _area_from_equator(latitudes: np.ndarray) -> np.ndarray:
    """Return the square metres up to each latitude, in one radian of longitude."""
    sines = ECCENTRICITY * np.sin(np.radians(latitudes))
    factor = WGS84_RADIUS_M**2 * (1 - ECCENTRICITY**2) / (2 * ECCENTRICITY)
    return np.asarray(factor * (sines / (1 - sines**2) + np.arctanh(sines)))
