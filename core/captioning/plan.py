"""Turns a request into grids and settings, or refuses it, before anything is written."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ..addresses import short_name
from ..errors import RasterError
from ..geometry import Area, Point, metres_per_unit
from ..imagery.grid import SNAP, Grid
from ..imagery.rendering import Rendering
from ..imagery.source import RasterInfo, Source
from .captioner import CHIP_SIZES, ModelInfo

MAX_TILES, MAX_WEB_TILES = 10_000_000, 5_000
MAX_OVERLAP = 0.75
MIN_SIDE_PX = 16
MIN_RESOLUTION_M, MAX_RESOLUTION_M = 0.001, 1e6
ASSUMED_PIXEL_M = 0.5  # For a raster that does not say how large its pixels are.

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


def parse_numbers(text: str, kind: Callable[[str], Number]) -> tuple[Number, ...]:
    """Parse resolutions or bands that were typed with commas, semicolons or spaces between."""
    try:
        return tuple(kind(part) for part in re.findall(r"[^\s,;]+", text))
    except ValueError:
        example = "3,2,1" if kind is int else "0.5 or 0.5,1.5"
        raise RasterError(f"{text.strip()} is not understood. Write it like {example}.") from None


def make_plans(sources: Sequence[Source], model: ModelInfo, request: Request) -> list[Plan]:
    """Plan a run over several rasters of one CRS. Those outside the area are left out."""
    around = request.area.bounds if request.area and request.area.edges.size else None
    inside = [source for source in sources if not around or source.info.bounds.intersection(around)]
    plans = [make_plan(source, model, request) for source in inside or sources[:1]]
    _check_limit(sum(plan.tile_count for plan in plans), request.max_tiles or MAX_TILES, request)
    return plans


def make_plan(source: Source, model: ModelInfo, request: Request) -> Plan:
    """Plan a run. Raises `RasterError` where it cannot be done as asked."""
    info, notices = source.info, []
    name = short_name(info.address)
    _check(info, request)
    around = info.bounds.intersection(request.area.bounds) if request.area else info.bounds
    if around is None:
        raise RasterError(f"The area lies outside {name}. Choose an area that overlaps it.")
    scale = metres_per_unit(around, source.to_lon_lat)

    if info.shape is None:
        if scale is None:
            raise RasterError(f"{name} has no usable CRS. Set one in the layer's properties.")
        layouts = [
            ((metres / scale[0], metres / scale[1]), (metres, metres), metres)
            for metres in request.resolutions_m
        ]
        own_m = 0.0
    else:
        pixel = info.bounds.width / info.shape[1], info.bounds.height / info.shape[0]
        if scale is None:
            pixel_m: Point = (ASSUMED_PIXEL_M, ASSUMED_PIXEL_M)
            notices.append(
                f"{name} is not georeferenced, so each pixel is taken to be {ASSUMED_PIXEL_M} m "
                "and the tiles lie over the image as QGIS shows it."
            )
        else:
            pixel_m = pixel[0] * scale[0], pixel[1] * scale[1]
        own_m = math.sqrt(pixel_m[0] * pixel_m[1])
        wanted = request.resolutions_m or [_default_resolution(own_m, model, notices)]
        layouts = [(pixel, pixel_m, resolution) for resolution in wanted]

    grids = {}
    for pixel, pixel_m, resolution in layouts:
        grid = Grid.over(
            info.bounds,
            pixel,
            pixel_m,
            resolution_m=resolution,
            chip_px=request.chip_px,
            overlap=request.overlap,
            area=request.area,
        )
        grids[grid.resolution_m] = grid
    count = _count_tiles(list(grids.values()), info, request)
    rendering = Rendering.choose(source, request.bands)
    notices += _warnings(info, rendering, model, own_m, list(grids))
    unit_m = pixel_m[0] / pixel[0], pixel_m[1] / pixel[1]
    return Plan(source, model, request, rendering, list(grids.values()), count, unit_m, notices)


def _check(info: RasterInfo, request: Request) -> None:
    name = short_name(info.address)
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
    if info.shape is None and not (request.area and request.resolutions_m):
        raise RasterError(
            f"{name} is a web layer, with no size of its own. Choose an area and a resolution."
        )
    if info.shape and min(info.shape) < MIN_SIDE_PX:
        raise RasterError(
            f"{name} is only {info.shape[1]} by {info.shape[0]} pixels, too small to show a scene. "
            f"Use a raster of at least {MIN_SIDE_PX} pixels a side."
        )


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


def _count_tiles(grids: list[Grid], info: RasterInfo, request: Request) -> int:
    limit = request.max_tiles or (MAX_TILES if info.shape else MAX_WEB_TILES)
    count = sum(grid.count(limit) for grid in grids)
    _check_limit(count, limit, request)
    if not count:
        raise RasterError("The area touches no tile. Choose an area that overlaps the raster.")
    return count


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
    if len(set(rendering.bands)) == 1 and info.dtype.kind in "fi":
        warnings.append(
            "Warning: this band may hold elevation (a DEM) or other measurements. "
            "The model was made for photographs only."
        )
    return warnings
