"""Sum the ground that each theme covers."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from ..layer.hits import Hits
from ..layer.tile_layer import TileLayer


def summarize(hits: Hits) -> dict[TileLayer, dict[str, float]]:
    """Return for each layer the square metres of each theme among `hits`, largest first.

    Only a raster's finest grid counts, and ground that two tiles share is counted once.
    """
    summaries = {}
    for layer, own in hits.by_layer().items():
        themes, captions = layer.columns["theme"], layer.columns["caption"]
        areas_m2: dict[str, float] = defaultdict(float)
        for position, area_m2 in zip(own.positions, _own_areas_m2(layer)[own.positions].tolist()):
            if area_m2 > 0 and themes[position] and captions[position]:
                areas_m2[themes[position]] += area_m2
        summaries[layer] = dict(sorted(areas_m2.items(), key=lambda theme: -theme[1]))
    return summaries


def _own_areas_m2(layer: TileLayer) -> np.ndarray:
    """Return the ground that each tile alone stands for, which is 0 off the finest grid."""
    areas_m2 = np.zeros(len(layer))
    names = np.array(layer.columns["source"])
    resolutions = np.array(layer.columns["resolution_m"], dtype=float)
    for source in layer.settings.sources:
        finest = (names == source.name) & (resolutions == min(source.resolution))
        west, south, east, north = layer.bounds[finest].T
        areas_m2[finest] = _unshared(west, east) * _unshared(south, north) * np.prod(source.unit_m)
    return areas_m2


def _unshared(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return each tile's length along one axis, up to where the next row or column begins."""
    lines = np.append(np.unique(starts), np.inf)
    next_starts = lines[np.searchsorted(lines[:-1], starts, side="right")]
    lengths: np.ndarray = np.fmin(ends, next_starts) - starts
    return lengths
