"""Finds the rasters of a run that are one image: a file for each band, or a mosaic's sheets."""

from __future__ import annotations

import html
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import ReadError
from ..geometry import Bounds
from .bands import COLOURS
from .locations import band_files
from .source import RasterInfo, Source

TRUE_COLOUR = "TCI"  # Sentinel-2 repeats its colour bands in a file so named.
PROBE_PX = 32
MIN_CORRELATION = 0.95  # Compression keeps more than this, and another day's light less.
_BAND = re.compile(r"(?<![a-z\d])(?:b(?:and)?_?0?(\d\d?)|red|green|blue|[rgb])(?![a-z\d])", re.I)
_EARLY_LANDSAT = re.compile(r"L[TE]0?[457]")
_VRT_SOURCE = re.compile(r"<Source(?:Filename|Dataset)\b[^>]*>([^<]+)")


class Scene(NamedTuple):
    """An image with a file for each band."""

    address: str  # Of its red, green and blue files together: see `band_files`.
    files: list[Path]  # Those, and its other bands.


def find_scenes(rasters: Mapping[Path, RasterInfo]) -> Iterator[Scene]:
    """Find the grey files that cover one extent, and are named alike but for a band."""
    named: dict[tuple[Path, str, str], dict[str, str]] = defaultdict(dict)
    folders: dict[Path, dict[str, RasterInfo]] = defaultdict(dict)
    for path, info in rasters.items():
        folders[path.parent][path.name] = info
        for band in _BAND.finditer(path.name) if len(info.roles) == 1 else ():
            key = str(int(band[1])) if band[1] else band[0][0].lower()
            named[path.parent, path.name[: band.start()], path.name[band.end() :]][key] = band[0]
    for (folder, start, end), bands in named.items():
        colours = [bands[key] for key in _colour_keys(bands, start)]
        infos = [folders[folder][f"{start}{colour}{end}"] for colour in colours]
        if len({(info.bounds, info.shape, info.crs_wkt) for info in infos}) == 1:
            files = [
                folder / name
                for name, info in folders[folder].items()
                if name.startswith(start)
                and name.endswith(end)
                and (len(info.roles) == 1 or name == f"{start}{TRUE_COLOUR}{end}")
                and _is_same_extent(info.bounds, infos[0].bounds)
            ]
            yield Scene(str(folder / f"{start}{{{','.join(colours)}}}{end}"), files)


def find_mosaics(sources: Sequence[Source]) -> dict[int, int]:
    """Return for each raster that a mosaic among them repeats its position, and the mosaic's."""
    extents = np.array([source.info.bounds for source in sources])
    mosaics: dict[int, int] = {}
    for number, mosaic in enumerate(sources):
        parts = _vrt_parts(mosaic.info.address)
        for other in np.flatnonzero(_holds(mosaic.info.bounds, extents)).tolist():
            sheet = sources[other]
            if other == number or other in mosaics or mosaics.get(number) == other:
                continue
            files = band_files(sheet.info.address) or [Path(sheet.info.address)]
            is_smaller = not _is_same_extent(sheet.info.bounds, mosaic.info.bounds)
            if parts.issuperset(files) or (is_smaller and _shows(mosaic, sheet)):
                mosaics[other] = number
    return mosaics


def _colour_keys(bands: Collection[str], start: str) -> Sequence[str]:
    """Return which of a scene's bands are red, green and blue, if it has them."""
    if {"1", "2", "3"} == {*bands}:
        return "123"
    begins_with_blue = _EARLY_LANDSAT.match(start) or ("1" in bands and len(bands) <= 5)
    choices = [colour[0] for colour in COLOURS], "321" if begins_with_blue else "432"
    return next((keys for keys in choices if all(key in bands for key in keys)), "")


def _holds(outer: Bounds, inner: Bounds | np.ndarray) -> np.ndarray:
    """Tell whether one rectangle, or each of an array, lies within `outer`."""
    edges, slack = np.asarray(inner), min(outer.width, outer.height) / 1000
    west, south, east, north = outer.grown(slack)
    inside = (edges[..., :2] >= (west, south)) & (edges[..., 2:] <= (east, north))
    return np.asarray(inside.all(-1))


def _is_same_extent(first: Bounds, second: Bounds) -> bool:
    return bool(_holds(first, second) and _holds(second, first))


def _vrt_parts(address: str) -> set[Path]:
    """Return the paths of the files that a VRT is made of."""
    with suppress(OSError, ValueError):
        if (path := Path(address)).suffix.lower() == ".vrt":
            names = _VRT_SOURCE.findall(path.read_text("utf-8", "replace"))
            return {(path.parent / html.unescape(name)).resolve() for name in names}
    return set()


def _shows(mosaic: Source, sheet: Source) -> bool:
    """Tell whether two rasters have the same pixels at several places within the second."""
    if not (sheet.info.shape and mosaic.info.shape):
        return False
    whole, (rows, cols) = sheet.info.bounds, sheet.info.shape
    width, height, side = whole.width / cols, whole.height / rows, min(PROBE_PX, rows, cols)
    probes = []
    for down, across in product((0.2, 0.5, 0.8), repeat=2):
        west = whole.west + round(across * (cols - side)) * width
        north = whole.north - round(down * (rows - side)) * height
        probes.append(Bounds(west, north - side * height, west + side * width, north))
    try:
        own, other = (
            np.array([source.read([1], probe, (side, side))[0].ravel() for probe in probes], float)
            for source in (sheet, mosaic)
        )
    except ReadError:
        return False
    with np.errstate(all="ignore"):
        correlations = [np.corrcoef(*pair)[0, 1] for pair in zip(own, other) if pair[0].std() > 0]
    return bool(correlations) and all(value >= MIN_CORRELATION for value in correlations)
