"""Finds the raster behind a tile layer again, for thumbnails and chips."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..addresses import short_name
from ..errors import RasterError
from ..geometry import Bounds
from ..imagery.chips import picture
from ..imagery.rendering import Rendering
from ..imagery.source import Source
from .tiles import Tiles


class Pictures:
    """Reads the ground under a layer's tiles, coloured as the model saw it."""

    def __init__(self, tiles: Tiles, find: Callable[[Tiles, dict[str, Any]], Source]) -> None:
        """`find` opens the raster that one of the layer's `sources` describes."""
        self._tiles, self._find = tiles, find
        self._opened: dict[str, tuple[Source, Rendering]] = {}

    def read(self, name: str | None, bounds: Bounds, shape: tuple[int, int]) -> np.ndarray:
        """Ground of the raster `name`. Raises `RasterError`."""
        recorded = self._tiles.source(name)
        if recorded["name"] not in self._opened:
            source = self._find(self._tiles, recorded)
            self._opened[recorded["name"]] = source, Rendering.choose(source, recorded["bands"])
        return picture(*self._opened[recorded["name"]], bounds, shape)


def locate(tiles: Tiles, source: dict[str, Any], remedy: str) -> Path:
    """The file where it was, or else beside the layer. A recorded URL is never fetched."""
    for path in (Path(source["address"]), tiles.path.with_name(Path(source["name"]).name or "-")):
        if path.is_file():
            return path
    raise RasterError(
        f"The imagery {source['name']} is no longer at {source['address']}. "
        f"{remedy}, or put it beside {tiles.path.name}."
    )


def is_same_ground(bounds: Bounds, source: dict[str, Any]) -> bool:
    """Whether a raster has the recorded extent. Libraries round a rotated one differently."""
    slack = min(bounds.width, bounds.height) / 100
    return all(abs(edge - recorded) <= slack for edge, recorded in zip(bounds, source["extent"]))


def check_same_ground(raster: Source, source: dict[str, Any]) -> Source:
    """Return `raster`, unless it would put other pictures beside the captions."""
    if not is_same_ground(raster.info.bounds, source):
        raise RasterError(
            f"{short_name(raster.info.address)} covers other ground than the {source['name']} "
            "that was captioned. Use that raster."
        )
    return raster
