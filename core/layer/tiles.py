"""A tile layer in memory, as columns."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np

from ..geometry import Bounds
from .store import FIELDS, Record, Store, read_settings


class Tiles:
    """All the features of a tile layer, and the settings of the run that made it."""

    def __init__(self, store: Store) -> None:
        self.path = store.path
        self.settings = read_settings(store)
        self.crs_wkt = store.crs_wkt()
        self.columns = store.read([*FIELDS, "bounds"])
        self.bounds = np.array(self.columns.pop("bounds"), dtype=float).reshape(-1, 4)

    def __len__(self) -> int:
        return len(self.bounds)

    def record(self, row: int) -> Record:
        """One feature. Its id is among its values, as "fid"."""
        values = {name: column[row] for name, column in self.columns.items()}
        return Record(Bounds(*self.bounds[row].tolist()), values)

    def rows_of(self, fids: list[int]) -> np.ndarray:
        """The rows of some features."""
        return np.flatnonzero(np.isin(self.columns["fid"], fids))

    def source(self, name: str | None) -> dict[str, Any]:
        """What the layer records of a raster. A tile that the user drew goes with the first."""
        sources = self.settings["sources"]
        return next((source for source in sources if source["name"] == name), sources[0])

    def area_by_theme(self) -> dict[str, float]:
        """Square metres for each theme, largest first, from each raster's finest grid.

        Ground that two tiles share is counted once.
        """
        areas: dict[str, float] = defaultdict(float)
        names, themes = np.array(self.columns["source"]), self.columns["theme"]
        resolutions = np.array(self.columns["resolution_m"], dtype=float)
        for source in self.settings["sources"]:
            finest = (names == source["name"]) & (resolutions == min(source["resolution"]))
            west, south, east, north = self.bounds[finest].T
            own = _unshared(west, east) * _unshared(south, north) * np.prod(source["unit_m"])
            for row, area in zip(np.flatnonzero(finest), own.tolist()):
                if themes[row] and self.columns["caption"][row]:
                    areas[themes[row]] += area
        return dict(sorted(areas.items(), key=lambda item: -item[1]))


def _unshared(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Each tile's length along one axis, up to where the next row or column begins."""
    lines = np.append(np.unique(starts), np.inf)
    return np.fmin(ends, lines[np.searchsorted(lines[:-1], starts, side="right")]) - starts
