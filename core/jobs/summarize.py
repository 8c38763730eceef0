"""Sum the ground that each theme covers."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from ..geometry import Area, Bounds, Span
from ..layer.hits import Hits
from ..layer.tile_layer import TileLayer

NO_CAPTION, NO_THEME = "no caption", "no theme"
SCAN_LINES = 32  # Across each row of tiles, to measure its part within an area.


def area_by_theme(hits: Hits) -> dict[TileLayer, dict[str, float]]:
    """Return for each layer the square metres of each theme among `hits`, largest first.

    Only a raster's finest grid counts, and only ground within the selection's area. What two tiles
    share is counted once. Rejected and failed tiles are `NO_CAPTION`.
    """
    summaries = {}
    for layer, own in hits.by_layer().items():
        layer.check_placement()
        cells, scales = (array[own.positions] for array in _own_ground(layer))
        if hits.area:
            sizes = _sizes_within(cells, layer.local(hits.area, hits.toolkit))
        else:
            sizes = (cells[:, 2:] - cells[:, :2]).prod(1)
        themes, captions = layer.columns["theme"], layer.columns["caption"]
        areas_m2: dict[str, float] = defaultdict(float)
        for at, area_m2 in zip(own.positions.tolist(), (sizes * scales).tolist()):
            if area_m2 > 0:
                areas_m2[(themes[at] or NO_THEME) if captions[at] else NO_CAPTION] += area_m2
        summaries[layer] = dict(sorted(areas_m2.items(), key=lambda theme: -theme[1]))
    return summaries


summarize = area_by_theme


def _own_ground(layer: TileLayer) -> tuple[np.ndarray, np.ndarray]:
    """Return the (tiles, 4) bounds that each tile alone stands for, and the m² in a square unit.

    Both are zero off the finest grid.
    """
    cells, scales = np.zeros((len(layer), 4)), np.zeros(len(layer))
    names = np.array(layer.columns["source"])
    resolutions = np.array(layer.columns["resolution_m"], dtype=float)
    placed = np.isfinite(layer.bounds).all(1)
    for source in layer.settings.sources:
        finest = placed & (names == source.name) & (resolutions == min(source.resolution))
        west, south, east, north = layer.bounds[finest].T
        cells[finest] = np.c_[west, south, _unshared(west, east), _unshared(south, north)]
        scales[finest] = np.prod(source.unit_m)
    return cells, scales


def _unshared(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return where each tile ends along one axis, or where the next row or column begins."""
    lines = np.append(np.unique(starts), np.inf)
    unshared: np.ndarray = np.fmin(ends, lines[np.searchsorted(lines[:-1], starts, side="right")])
    return unshared


def _sizes_within(cells: np.ndarray, area: Area) -> np.ndarray:
    """Return how much of each of the (count, 4) bounds lies in `area`, in square map units."""
    sizes, placed = np.zeros(len(cells)), cells[cells.any(1)]
    if not (placed.size and (area := area.near(Bounds.around(placed))).edges.size):
        return sizes
    around = area.bounds
    bands, band_of = np.unique(cells[:, 1::2], axis=0, return_inverse=True)
    for number, (bottom, top) in enumerate(bands.tolist()):
        south, members = max(bottom, around.south), np.flatnonzero(band_of == number)
        step = (min(top, around.north) - south) / SCAN_LINES
        for y in south + step * (np.arange(SCAN_LINES if step > 0 else 0) + 0.5):
            spans = area.spans(y - step / 1000, y + step / 1000)
            sizes[members] += step * np.diff(_length_before(cells[members, ::2], spans))[:, 0]
    return sizes


def _length_before(xs: np.ndarray, spans: list[Span]) -> np.ndarray:
    """Return the length that `spans`, which may overlap, cover west of each of `xs`."""
    if not spans:
        return np.zeros_like(xs)
    starts, stops = np.array(sorted(spans)).T
    stops = np.maximum.accumulate(stops)
    starts[1:] = np.maximum(starts[1:], stops[:-1])
    totals = np.cumsum(stops - starts)
    lengths: np.ndarray = np.interp(
        xs, np.c_[starts, stops].ravel(), np.c_[totals - (stops - starts), totals].ravel()
    )
    return lengths
