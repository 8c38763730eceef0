"""Reads a training image in the colours that captioning would give it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from PIL import Image

from ...core.geometry import Bounds, Point
from ...core.imagery.rendering import COLOURS, Rendering
from ...core.imagery.source import RasterInfo


def as_model_input(image: Image.Image) -> Image.Image:
    """Convert to RGB. Wide values are stretched, and ground is mirrored into transparent gaps."""
    if image.mode[0] not in "IF" and not image.has_transparency_data:
        return image.convert("RGB")
    source, shape = _PillowSource(image), (image.height, image.width)
    rendered = Rendering.choose(source).render(source, source.info.bounds, shape)
    return Image.fromarray(rendered.mirrored(shape))


class _PillowSource:
    """A `Source` over an image in memory, so that teaching in QGIS's worker needs no GDAL."""

    def __init__(self, image: Image.Image) -> None:
        is_grey = image.mode[0] in "IF"
        pixels = np.atleast_3d(np.asarray(image if is_grey else image.convert("RGBA")))
        self._bands = pixels.transpose(2, 0, 1)
        self.info = RasterInfo(
            address="",
            bounds=Bounds(0, -image.height, image.width, 0),
            shape=(image.height, image.width),
            crs_wkt="",
            roles=("other",) if is_grey else (*COLOURS, "alpha"),
            dtype=pixels.dtype,
        )

    def read(
        self, bands: Sequence[int], bounds: Bounds, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = np.linspace(-bounds.north, -bounds.south, shape[0], endpoint=False).astype(int)
        cols = np.linspace(bounds.west, bounds.east, shape[1], endpoint=False).astype(int)
        values = self._bands[np.ix_(np.subtract(bands, 1), rows, cols)]
        return values, np.ones(values.shape, dtype=bool)

    def to_lon_lat(self, point: Point) -> Point | None:
        return None
