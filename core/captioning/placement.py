"""Lays the user's features over a run's rasters, and frames each."""

from __future__ import annotations

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..errors import CrsError, RasterError
from ..feedback import Feedback
from ..geometry import Area, Bounds, Point
from ..imagery.framing import Frame, Scale
from ..imagery.mosaic import Sheet
from ..imagery.stencil import Stencil
from ..shapes import LINE, POLYGON, Shape
from ..toolkit import Toolkit, Vectors

MAX_FEATURES = 1_000_000
AT_ONCE = 1000  # Features that are reprojected or framed in one go.
READING_CELL_CHIPS = 16  # Features are read in squares so many chips wide, which a cache holds.


class Located(NamedTuple):
    """The features that a run takes, in its rasters' CRS."""

    vectors: Vectors
    numbers: np.ndarray  # Their places in `vectors`, from 0.
    shapes: Sequence[Shape | None]  # None where one has no usable geometry.
    bounds: np.ndarray  # (features, 4), or NaN.


class Placed(NamedTuple):
    """One feature, ready to be read."""

    number: int
    footprint: Shape | None = None
    own_shape: Shape | None = None  # Where that is not the footprint.
    sheet: int | None = None  # The raster that holds most of it, if any does.
    resolution_m: float | None = None
    frames: Sequence[Frame] = ()


@dataclass(frozen=True, eq=False)
class Placement:
    """All the features of a run, in the order in which they are read."""

    vectors: Vectors
    features: Sequence[Placed]
    sheets: Sequence[Sheet]
    chip_px: int

    @property
    def chip_count(self) -> int:
        """How many chips the model is to see."""
        return sum(len(feature.frames) for feature in self.features)

    @property
    def digest(self) -> str:
        """A short name for the geometry, by which a resumed run knows the features again."""
        checksum = 0
        for shape, _ in self.vectors.features:
            checksum = zlib.crc32(shape.points.tobytes() if shape else b"none", checksum)
        return f"{checksum:08x}"

    @property
    def has_parts(self) -> bool:
        """Whether any footprint is made of several polygons."""
        return any(len(one.footprint.parts) > 1 for one in self.features if one.footprint)

    def sheets_under(self, frame: Bounds, first: int | None) -> list[Sheet]:
        """List the rasters that a frame meets, starting with the one of that number."""
        numbers = np.flatnonzero(overlaps(self._extents, frame) > 0).tolist()
        return [self.sheets[n] for n in sorted(numbers, key=lambda number: number != first)]

    @cached_property
    def _extents(self) -> np.ndarray:
        return _extents_of(self.sheets)


def locate(vectors: Vectors, crs_wkt: str, area: Area | None, toolkit: Toolkit) -> Located:
    """Move the features into a CRS, and keep those whose bounds touch `area`.

    If either CRS is unknown they stay put, as in QGIS. Raises `RasterError` or `CrsError`.
    """
    if len(vectors.features) > MAX_FEATURES:
        raise RasterError(
            f"There are {len(vectors.features):,} features, and the limit is {MAX_FEATURES:,}. "
            "Give fewer at a time."
        )
    shapes = [
        shape if shape and np.isfinite(shape.points).all() else None
        for shape, _ in vectors.features
    ]
    if not any(shapes):
        raise RasterError("No feature has a geometry. Choose points, lines or polygons.")
    if vectors.crs_wkt and crs_wkt and not toolkit.is_same_crs(vectors.crs_wkt, crs_wkt):
        shapes = _reprojected(shapes, vectors.crs_wkt, crs_wkt, toolkit)
    bounds = np.array([shape.bounds if shape else [np.nan] * 4 for shape in shapes])
    numbers = np.arange(len(shapes))
    if area:
        numbers = np.flatnonzero(np.isfinite(bounds[:, 0]))
        numbers = numbers[area.touches(padded(bounds[numbers]))]
        if not numbers.size:
            raise RasterError("No feature lies in the area. Choose another area, or check its CRS.")
    return Located(vectors, numbers, [shapes[number] for number in numbers], bounds[numbers])


def place(
    located: Located,
    sheets: Sequence[Sheet],
    scales: Sequence[Scale],
    toolkit: Toolkit,
    max_chips: int,
    feedback: Feedback,
) -> Placement:
    """Frame each feature at the scale of its sheet. It stops once it has passed `max_chips`."""
    features: list[Placed] = []
    extents, chip_count = _extents_of(sheets), 0
    whole = Bounds.around(extents)
    finest_first = np.argsort([scale.usual_m for scale in scales], kind="stable")
    for number, shape, box in zip(located.numbers.tolist(), located.shapes, padded(located.bounds)):
        if features and len(features) % AT_ONCE == 0:
            feedback.progress(0, len(located.shapes))  # So that the user can cancel.
        if shape is None:
            features.append(Placed(number))
            continue
        shares = (overlaps(extents, box) / (box[2:] - box[:2]).prod())[finest_first]
        sheet = int(finest_first[(shares >= 0.999 * shares.max()).argmax()])
        scale, footprint = scales[sheet], _footprint(shape, scales[sheet], toolkit)
        feature = Placed(number, footprint, None if footprint is shape else shape)
        if footprint and shares.any():
            resolution_m = scale.resolution_for(footprint, whole)
            frames = _on_sheets(scale.frames(footprint, resolution_m, whole), extents)
            if kept := list(islice(frames, max_chips + 1 - chip_count)):
                overview = scale.overview(footprint, resolution_m) if len(kept) > 1 else []
                feature = feature._replace(
                    sheet=sheet, resolution_m=resolution_m, frames=[*overview, *kept]
                )
        features.append(feature)
        if (chip_count := chip_count + len(feature.frames)) > max_chips:
            break
    features.sort(key=lambda feature: _reading_order(feature, sheets, scales))
    return Placement(located.vectors, features, sheets, scales[0].chip_px)


def overlaps(rectangles: np.ndarray, other: Bounds | np.ndarray) -> np.ndarray:
    """Return the area that each row of a (count, 4) array shares with another rectangle."""
    sides = np.minimum(rectangles[:, 2:], other[2:]) - np.maximum(rectangles[:, :2], other[:2])
    return np.asarray(sides.clip(0).prod(1))


def padded(bounds: np.ndarray) -> np.ndarray:
    """Give points, and lines along an axis, a trace of an area."""
    return np.asarray(bounds + np.array([-1, -1, 1, 1]) * 1e-7)


def _extents_of(sheets: Sequence[Sheet]) -> np.ndarray:
    return np.array([sheet.source.info.bounds for sheet in sheets])


def _on_sheets(frames: Iterator[Frame], extents: np.ndarray) -> Iterator[Frame]:
    return (frame for frame in frames if overlaps(extents, frame.cell).any())


def _reading_order(
    feature: Placed, sheets: Sequence[Sheet], scales: Sequence[Scale]
) -> tuple[int, int, int]:
    """Keep neighbours together, and otherwise the features' own order."""
    if feature.sheet is None:
        return 0, 0, 0
    scale, whole = scales[feature.sheet], sheets[feature.sheet].source.info.bounds
    (x, y), cell_m = (
        feature.frames[0].cell.centre,
        READING_CELL_CHIPS * scale.chip_px * scale.usual_m,
    )
    down_m, across_m = (whole.north - y) * scale.unit_m[1], (x - whole.west) * scale.unit_m[0]
    return feature.sheet, int(max(0, down_m) // cell_m), int(max(0, across_m) // cell_m)


def _footprint(shape: Shape, scale: Scale, toolkit: Toolkit) -> Shape | None:
    """Return a polygon as it is, and for any other shape the ground that is read around it."""
    if shape.kind == POLYGON:
        if _has_area(shape):
            return shape
        shape = Shape(LINE, [[ring] for part in shape.parts for ring in part], is_multi=True)
    if shape.kind == LINE:  # GEOS refuses a line of one point.
        paths = [[path if len(path) > 1 else path.repeat(2, 0)] for (path,) in shape.parts]
        shape = Shape(LINE, paths, is_multi=True)
    # With less than a chip around it, a road is taken for bare ground.
    return _buffered(shape, scale.finest_m * scale.chip_px / 2, scale.unit_m, toolkit)


def _has_area(polygons: Shape) -> bool:
    """Tell polygons, even a figure of eight, from those that have collapsed into lines."""
    stencil, box = Stencil.of(polygons), polygons.bounds
    if not (box.width and box.height):
        return False
    return stencil.area > 1e-9 * box.width * box.height or stencil.flags(box, 32).mean() > 0.1


def _buffered(shape: Shape, reach_m: float, unit_m: Point, toolkit: Toolkit) -> Shape | None:
    """Buffer in metres, since map units need not be square on the ground."""
    origin = shape.points[0]
    around = toolkit.buffer(shape.with_points((shape.points - origin) * unit_m), reach_m)
    return around and around.with_points(around.points / unit_m + origin)


def _reprojected(
    shapes: Sequence[Shape | None], from_crs: str, to_crs: str, toolkit: Toolkit
) -> list[Shape | None]:
    """Move each vertex. A shape with no place in `to_crs` is lost, unless none has one."""

    def moved(some: Sequence[Shape]) -> list[Shape]:
        points = [shape.points for shape in some]
        new = np.array(toolkit.reproject(np.concatenate(points).tolist(), from_crs, to_crs))
        ends = np.cumsum([*map(len, points)])[:-1]
        return [shape.with_points(own) for shape, own in zip(some, np.split(new, ends))]

    def moved_or_lost(some: Sequence[Shape]) -> list[Shape | None]:
        try:
            return [*moved(some)]
        except CrsError:
            half = len(some) // 2
            return moved_or_lost(some[:half]) + moved_or_lost(some[half:]) if half else [None]

    given, results = [shape for shape in shapes if shape], []
    for start in range(0, len(given), AT_ONCE):
        results += moved_or_lost(given[start : start + AT_ONCE])
        if not any(results):
            raise CrsError(
                "The features cannot be converted to the imagery's CRS. Check that their own CRS "
                "is set right."
            )
    in_order = iter(results)
    return [shape and next(in_order) for shape in shapes]
