"""Turns a request into grids and settings, or refuses it, before anything is written."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeVar

import numpy as np

from ..addresses import short_name
from ..errors import RasterError, ReadError
from ..feedback import Feedback
from ..geometry import Area, Bounds, Point
from ..imagery.framing import Scale
from ..imagery.grid import SNAP, Grid
from ..imagery.mosaic import Sheet
from ..imagery.rasters import Rasters
from ..imagery.rendering import Rendering
from ..imagery.scale import infer_unit_m, measure_unit_m, scale_notices
from ..imagery.source import RasterInfo, Source
from ..layer.settings import SourceSettings
from ..toolkit import Toolkit, Vectors
from .captioner import CHIP_SIZES, ModelInfo
from .placement import Located, Placement, locate, overlaps, padded, place

MAX_TILES, MAX_WEB_TILES = 10_000_000, 5_000
MAX_OVERLAP = 0.75
MIN_RESOLUTION_M, MAX_RESOLUTION_M = 0.001, 1e6
MAX_RESOLUTIONS = 20
NEIGHBOUR_PX = 512  # A raster so near a feature may hold some of the ground that is read for it.
SAME_SCALE = 0.005  # Another area, or another release, may measure a map unit so differently.

Number = TypeVar("Number", int, float)


@dataclass(frozen=True)
class Request:
    """What the user asks for. Whatever is left empty is chosen to suit the raster."""

    resolutions_m: tuple[float, ...] = ()
    chip_px: int = CHIP_SIZES[0]
    bands: tuple[int, ...] = ()
    overlap: float = 0.0
    area: Area | None = None
    max_tiles: int | None = None
    features: Vectors | None = None  # The user's own, to caption in place of a grid.


@dataclass(frozen=True)
class Plan:
    """A run that is ready to start."""

    source: Source
    model: ModelInfo
    request: Request
    rendering: Rendering
    grids: list[Grid]  # One for each resolution.
    tile_count: int
    unit_m: Point  # Ground metres in a map unit, along x and along y.
    notices: list[str]
    left_out: int = 0  # The run's rasters that cannot be read. Its first plan counts them.
    placement: Placement | None = None  # The first plan has it. The grids then give only the scale.


@dataclass(frozen=True)
class EarlierRun:
    """The rasters, by name, of the layer that a run resumes or replaces."""

    sources: Mapping[str, SourceSettings] = field(default_factory=dict)
    is_resumed: bool = False

    def find(self, info: RasterInfo) -> SourceSettings | None:
        """Return what it recorded of a raster."""
        recorded = self.sources.get(info.name)
        return recorded if recorded and recorded.covers(info.bounds) else None

    def unit_m(self, info: RasterInfo, measured: Point) -> Point:
        """Return its scale where that can serve, so that tiles keep their ids and places."""
        if (recorded := self.find(info)) is None:
            return measured
        pairs = zip(recorded.unit_m, measured)
        is_close = all(math.isclose(*pair, rel_tol=SAME_SCALE) for pair in pairs)
        return recorded.unit_m if is_close or self.is_resumed else measured


NO_EARLIER_RUN = EarlierRun()


class _Layout(NamedTuple):
    """The part of a plan that needs no pixels."""

    source: Source
    grids: list[Grid]
    tile_count: int
    unit_m: Point
    own_m: float  # The size of the raster's pixels, or 0 for a web layer.
    notices: list[str]


def parse_numbers(text: str, kind: Callable[[str], Number]) -> tuple[Number, ...]:
    """Parse resolutions or bands that were typed with commas, semicolons or spaces between."""
    try:
        return tuple(kind(part) for part in re.findall(r"[^\s,;]+", text))
    except ValueError:
        example = "3,2,1" if kind is int else "0.5 or 0.5,1.5"
        raise RasterError(f"{text.strip()} is not understood. Write it like {example}.") from None


def make_plans(
    rasters: Rasters,
    model: ModelInfo,
    request: Request,
    toolkit: Toolkit,
    earlier: EarlierRun,
    feedback: Feedback,
) -> list[Plan]:
    """Plan a run over the rasters that the area or the features touch. Raises `RasterError`."""
    _check(request)
    crs_wkt = rasters[0].info.crs_wkt
    located = locate(request.features, crs_wkt, request.area, toolkit) if request.features else None
    tried = (_lay_out(source, model, request, earlier, located) for source in rasters)
    if not (layouts := list(filter(None, tried))):
        raise _outside(rasters, request)
    _check_limit(
        sum(layout.tile_count for layout in layouts), request.max_tiles or MAX_TILES, request
    )

    plans, faults = [], [*rasters.faults]
    for source, grids, count, unit_m, own_m, notices in layouts:
        try:
            rendering, doubts = _choose_rendering(source, request, earlier)
        except ReadError as error:
            faults.append(error)
            continue
        used_m = [grid.resolution_m for grid in grids]
        notices = [*notices, *doubts, *_warnings(source.info, rendering, model, own_m, used_m)]
        plans.append(Plan(source, model, request, rendering, grids, count, unit_m, notices))
    if not plans:
        raise faults[-1]
    notices = [*(f"Left out: {fault}" for fault in faults), *rasters.notices, *plans[0].notices]
    first = replace(plans[0], notices=notices, left_out=len(faults))
    if located:
        first = _with_features(first, _place(located, plans, toolkit, feedback))
        if not first.tile_count:
            raise _outside(rasters, request)
    return [first, *plans[1:]]


def _place(
    located: Located, plans: Sequence[Plan], toolkit: Toolkit, feedback: Feedback
) -> Placement:
    request, model, is_web = plans[0].request, plans[0].model, not plans[0].source.info.shape
    sheets = [Sheet(plan.source, plan.rendering) for plan in plans]
    suited_m, is_fixed = (model.finest_m, model.coarsest_m), bool(request.resolutions_m)
    scales = [
        Scale(plan.unit_m, request.chip_px, plan.grids[0].resolution_m, suited_m, is_fixed)
        for plan in plans
    ]
    limit = request.max_tiles or (MAX_WEB_TILES if is_web else MAX_TILES)
    placement = place(located, sheets, scales, toolkit, limit, feedback)
    if placement.chip_count > limit:
        raise RasterError(
            f"The features take more chips than the limit of {limit:,}. Choose fewer features or a "
            "coarser resolution, or raise the limit on tiles."
        )
    return placement


def _with_features(plan: Plan, placement: Placement) -> Plan:
    notices = [*plan.notices]
    if plan.source.info.crs_wkt and not placement.vectors.crs_wkt:
        notices.append("The features have no CRS, so they are taken to be in the imagery's.")
    if plan.request.overlap:
        notices.append("The overlap is for a grid, and plays no part with features.")
    return replace(plan, tile_count=placement.chip_count, notices=notices, placement=placement)


def _outside(rasters: Rasters, request: Request) -> RasterError:
    names = short_name(rasters[0].info.address) if len(rasters) == 1 else "every raster"
    if request.features:
        return RasterError(
            f"The features lie outside {names}. Choose imagery of them, and check their CRS."
        )
    return RasterError(
        f"The area lies outside {names}. Choose an area that overlaps it, and check its CRS."
    )


def _lay_out(
    source: Source, model: ModelInfo, request: Request, earlier: EarlierRun, located: Located | None
) -> _Layout | None:
    """Lay the grids over a raster, or return None if the run has no use for it."""
    info, notices = source.info, []
    name, area = short_name(info.address), None if located else request.area
    if info.shape is None and not ((area or located) and request.resolutions_m):
        needed = "a resolution" if located else "an area and a resolution"
        raise RasterError(f"{name} is a web layer, with no size of its own. Choose {needed}.")
    around = _around_features(info, located) if located else info.bounds
    if area and around:
        corners, area = area.bounds, area.near(info.bounds)
        if not area.edges.size:
            return None
        around = around.intersection(corners) or around.intersection(area.bounds) or around
    if around is None:
        return None
    unit_m = measure_unit_m(source, around)
    notices += scale_notices(source, around)

    if info.shape is None:
        if unit_m is None:
            raise RasterError(f"{name} has no usable CRS. Set one in the layer's properties.")
        unit_m, own_m = earlier.unit_m(info, unit_m), 0.0
        pixels = [(metres / unit_m[0], metres / unit_m[1]) for metres in request.resolutions_m]
        wanted = request.resolutions_m
    else:
        pixel = info.bounds.width / info.shape[1], info.bounds.height / info.shape[0]
        if unit_m is None:
            unit_m, notice = infer_unit_m(info, pixel)
            notices.append(notice)
        unit_m = earlier.unit_m(info, unit_m)
        own_m = math.sqrt(pixel[0] * unit_m[0] * pixel[1] * unit_m[1])
        wanted = request.resolutions_m or (_default_resolution(own_m, model, notices),)
        pixels = [pixel] * len(wanted)

    grids = {}
    for pixel, resolution in zip(pixels, wanted):
        grid = Grid.over(
            info.bounds,
            pixel,
            (pixel[0] * unit_m[0], pixel[1] * unit_m[1]),
            resolution_m=resolution,
            chip_px=request.chip_px,
            overlap=request.overlap,
            area=area,
        )
        grids[grid.resolution_m] = grid
    if located:
        return _Layout(source, list(grids.values()), 0, unit_m, own_m, notices)
    limit = request.max_tiles or (MAX_TILES if info.shape else MAX_WEB_TILES)
    count = sum(grid.count(limit) for grid in grids.values())
    _check_limit(count, limit, request)
    return _Layout(source, list(grids.values()), count, unit_m, own_m, notices) if count else None


def _around_features(info: RasterInfo, located: Located) -> Bounds | None:
    """Return where to measure a raster's scale, or None if no feature is on it or beside it."""
    boxes = padded(located.bounds)
    if info.shape:  # What is read around a point or a line may reach the next sheet.
        reach = NEIGHBOUR_PX * max(info.bounds.width, info.bounds.height) / max(info.shape)
        return info.bounds if (overlaps(boxes, info.bounds.grown(reach)) > 0).any() else None
    if not (boxes := boxes[overlaps(boxes, info.bounds) > 0]).size:
        return None
    return Bounds(*np.median(boxes, axis=0).tolist()).grown(info.bounds.width / 1e6)


def _choose_rendering(
    source: Source, request: Request, earlier: EarlierRun
) -> tuple[Rendering, Sequence[str]]:
    """Return the raster's colours, and notices of them. A resumed run keeps those it began with."""
    fresh = Rendering.choose(source, request.bands)
    recorded = earlier.find(source.info) if earlier.is_resumed else None
    if not recorded or (fresh.bands, fresh.stretch) == (recorded.bands, recorded.stretch):
        return fresh, fresh.doubts
    bands = request.bands or source.info.shown_bands or recorded.bands
    kept = Rendering.recorded(source, bands, recorded.stretch)
    notice = "The run keeps the bands and stretch that it began with. Overwrite it for new ones."
    return kept, fresh.doubts if kept == fresh else [notice]


def _check(request: Request) -> None:
    if len(request.resolutions_m) > MAX_RESOLUTIONS:
        raise RasterError(
            f"{len(request.resolutions_m):,} resolutions were given, and the limit is "
            f"{MAX_RESOLUTIONS}. Give fewer."
        )
    if request.features and len(set(request.resolutions_m)) > 1:
        raise RasterError(
            "A feature is read at one resolution, and several were given. Give one, or none to "
            "suit each feature."
        )
    if request.chip_px not in CHIP_SIZES:
        raise RasterError(f"A chip cannot be {request.chip_px} px. Choose 224 or 256.")
    for resolution in request.resolutions_m:
        if not MIN_RESOLUTION_M <= resolution <= MAX_RESOLUTION_M:
            raise RasterError(
                f"The resolution cannot be {resolution:g}. Give metres per pixel, such as 0.5."
            )
    if request.max_tiles is not None and request.max_tiles < 1:
        raise RasterError(f"The limit on tiles cannot be {request.max_tiles}. Give 1 or more.")
    if not 0 <= request.overlap <= MAX_OVERLAP:
        raise RasterError(
            f"The overlap cannot be {request.overlap:.0%}. Choose from 0% to {MAX_OVERLAP:.0%}."
        )
    if request.area and not request.area.edges.size:
        raise RasterError("The area has no polygons. Choose a layer that has some.")


def _default_resolution(own_m: float, model: ModelInfo, notices: list[str]) -> float:
    if own_m < model.finest_m * (1 - SNAP):
        notices.append(
            f"The imagery has {own_m:.3g} m pixels, and is scaled down to the "
            f"{model.finest_m:g} m that suits the model."
        )
        return model.finest_m
    if model.coarsest_m * (1 + SNAP) < own_m <= 2 * model.coarsest_m:
        notices.append(
            f"The imagery has {own_m:.3g} m pixels, and is enlarged to the "
            f"{model.coarsest_m:g} m that suits the model."
        )
        return model.coarsest_m
    return own_m


def _check_limit(count: int, limit: int, request: Request) -> None:
    if count > limit:
        raise RasterError(
            f"That is {'over ' * bool(request.area)}{count:,} tiles, and the limit is {limit:,}. "
            "Choose a smaller area or a coarser resolution, or raise the limit on tiles."
        )


def _warnings(
    info: RasterInfo, rendering: Rendering, model: ModelInfo, own_m: float, used_m: list[float]
) -> list[str]:
    warnings = []
    suited = f"the model was made for {model.finest_m:g} to {model.coarsest_m:g} m"
    if own_m > 2 * model.coarsest_m:
        warnings.append(
            f"Warning: the imagery is too coarse at {own_m:.3g} m a pixel; {suited}. "
            "Expect wrong captions."
        )
    else:
        warnings += [
            f"Warning: {suited}, not {resolution:g} m. Expect poorer captions."
            for resolution in used_m
            if not model.finest_m * 0.9 <= resolution <= model.coarsest_m * 1.1
        ]
    if len(set(rendering.bands)) == 1 and info.dtype.kind in "fi" and not rendering.is_terrain:
        warnings.append(
            "Warning: this band may hold elevation (a DEM) or other measurements. "
            "The model was made for photographs only."
        )
    return warnings
