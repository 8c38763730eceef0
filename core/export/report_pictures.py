"""A report's pictures, as data URLs. Where the imagery is out of reach, there are none."""

from __future__ import annotations

import base64
from collections.abc import Callable
from typing import Any

import numpy as np

from ..backend import Backend
from ..change.ground import NOWHERE_ELSE, dates_of, grounds_of, side_by_side
from ..errors import RasterError
from ..geometry import Bounds
from ..layer.pictures import Pictures, Whereabouts
from ..layer.record import Record
from ..layer.tile_layer import TileLayer
from .page import Card

THUMBNAIL_PX = 224
MISSING = "Some pictures are missing."


class ReportPictures:
    """Reads and encodes a layer's imagery."""

    def __init__(
        self, layer: TileLayer, backend: Backend, rasters: Whereabouts | None, notices: list[str]
    ) -> None:
        """Take `notices`, to which the first failure is added."""
        self.layer, self._toolkit, self._notices = layer, backend.toolkit, notices
        self._pictures = Pictures(layer, backend.open_source, rasters)
        places = NOWHERE_ELSE, rasters or NOWHERE_ELSE
        self._dates = layer.settings.before and grounds_of(
            dates_of(layer), backend.open_source, backend.toolkit, places
        )

    @property
    def public_notices(self) -> list[str]:
        """The notices, less the cause of that failure, which may name the imagery's folder."""
        return [MISSING if text.startswith(MISSING) else text for text in self._notices]

    def pixels(self, tile: Record, side_px: int) -> np.ndarray:
        """Return a tile as RGB bytes: in a change layer, before and after. Raises `RasterError`."""
        if not self._dates:
            return self._pictures.thumbnail(tile, side_px)
        unit_m = self.layer.settings.source(tile.source, tile.bounds).unit_m
        return side_by_side(self._dates, tile.bounds, unit_m, side_px)

    def card(self, label: str, tile: Record, side_px: int = THUMBNAIL_PX, **words: Any) -> Card:
        """Return a `Card` with a tile's picture, if that can be read."""
        picture = self._encoded(lambda: self.pixels(tile, side_px))
        return Card(label, picture, is_pair=bool(self._dates), **words)

    def of_ground(self, source: str, bounds: Bounds, shape: tuple[int, int]) -> str | None:
        """Return part of a raster, in so many rows and columns."""
        return self._encoded(lambda: self._pictures.read(source, bounds, shape).on_white(shape))

    def _encoded(self, read: Callable[[], np.ndarray]) -> str | None:
        """Return the RGB bytes that `read` gives, unless it raises `RasterError`."""
        try:
            jpeg = self._toolkit.encode(read(), "JPEG")
        except RasterError as error:
            if MISSING not in self.public_notices:
                self._notices.append(f"{MISSING} {error}")
            return None
        return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
