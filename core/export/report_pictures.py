"""A report's pictures, as data URLs. Where the imagery is out of reach, there are none."""

from __future__ import annotations

import base64
from collections.abc import Callable

import numpy as np

from ..errors import RasterError
from ..geometry import Bounds
from ..layer.pictures import Pictures
from ..layer.record import Record
from ..layer.tile_layer import TileLayer
from ..toolkit import Toolkit

THUMBNAIL_PX = 224
MISSING = "Some pictures are missing."


class ReportPictures:
    """Reads and encodes a layer's imagery."""

    def __init__(
        self, layer: TileLayer, pictures: Pictures, toolkit: Toolkit, notices: list[str]
    ) -> None:
        """Take `notices`, to which the first failure is added."""
        self.layer, self._pictures, self._toolkit, self._notices = layer, pictures, toolkit, notices

    @property
    def public_notices(self) -> list[str]:
        """The notices, less the cause of that failure, which may name the imagery's folder."""
        return [MISSING if text.startswith(MISSING) else text for text in self._notices]

    def of_tile(self, tile: Record, side_px: int = THUMBNAIL_PX) -> list[str]:
        """Return a tile's picture, if it can be read."""
        url = self.encoded(lambda: self._pictures.thumbnail(tile, side_px))
        return [url] if url else []

    def of_ground(self, source: str, bounds: Bounds, shape: tuple[int, int]) -> str | None:
        """Return part of a raster, in so many rows and columns."""
        return self.encoded(lambda: self._pictures.read(source, bounds, shape).on_white(shape))

    def encoded(self, read: Callable[[], np.ndarray]) -> str | None:
        """Return the RGB bytes that `read` gives, unless it raises `RasterError`."""
        try:
            jpeg = self._toolkit.encode(read(), "JPEG")
        except RasterError as error:
            if MISSING not in self.public_notices:
                self._notices.append(f"{MISSING} {error}")
            return None
        return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
