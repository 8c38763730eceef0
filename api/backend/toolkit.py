"""The Toolkit for plain Python: rasterio, pyogrio and Pillow."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image
from rasterio import CRS, MemoryFile, warp
from rasterio._err import CPLE_BaseError
from rasterio.errors import CRSError
from rasterio.transform import from_bounds

from ...core.errors import CrsError, first_line
from ...core.geometry import Bounds, Point, Polygon
from ...core.shapes import Shape
from ...core.toolkit import (
    JPEG_QUALITY,
    Embeddings,
    Feature,
    ImageFormat,
    Region,
    VectorFile,
    Vectors,
)
from ..parquet import write_geoparquet
from . import regions, vectors
from .store import write_vectors


class RasterioToolkit:
    """See `Toolkit`."""

    def reproject(self, points: Sequence[Point], from_crs: str, to_crs: str) -> list[Point]:
        """Return the points in another CRS."""
        try:
            moved = warp.transform(from_crs, to_crs, *zip(*points))
        except (CPLE_BaseError, CRSError) as error:
            raise _cannot_convert(first_line(error)) from error
        if not np.isfinite(moved).all():
            raise _cannot_convert("some have no place in it")
        return list(zip(*moved))

    def is_same_crs(self, first: str, second: str) -> bool:
        """Tell whether two texts describe one CRS."""
        return bool(CRS.from_user_input(first) == CRS.from_user_input(second))

    def region(self, shapes: Iterable[Polygon | Shape]) -> Region:
        """Join the polygons among `shapes`."""
        return regions.ShapelyRegion.of(shapes)

    def buffer(self, shape: Shape, distance: float) -> Shape | None:
        """Return the ground within `distance` map units of a shape."""
        return regions.buffer(shape, distance)

    def vector_layers(self, path: Path) -> list[str]:
        """List a file's layers that have geometry."""
        return vectors.layer_names(path)

    def read_vectors(self, path: Path, layer: str) -> Vectors:
        """Read one layer of a file."""
        return vectors.read_layer(path, layer)

    def write_vectors(self, file: VectorFile, features: Iterable[Feature]) -> None:
        """Create a file of any of GDAL's formats."""
        write_vectors(file, features)

    def write_parquet(
        self, file: VectorFile, features: Iterable[Feature], embeddings: Embeddings
    ) -> None:
        """Create a GeoParquet file."""
        crs = CRS.from_user_input(file.crs_wkt).to_dict(projjson=True) if file.crs_wkt else None
        write_geoparquet(file, features, embeddings, crs)

    def write_raster(self, path: Path, values: np.ndarray, bounds: Bounds, crs_wkt: str) -> None:
        """Create a GeoTIFF."""
        rows, cols = values.shape
        place = crs_wkt or None, from_bounds(*bounds, cols, rows)
        with MemoryFile() as memory:
            with memory.open("GTiff", cols, rows, 1, *place, "float32", np.nan) as file:
                file.write(values, 1)
            path.write_bytes(memory.read())  # Python reports a full disk, and GDAL may not.

    def encode(self, pixels: np.ndarray, image_format: ImageFormat) -> bytes:
        """Return an image file's bytes."""
        buffer = BytesIO()
        Image.fromarray(pixels).save(buffer, image_format, quality=JPEG_QUALITY)
        return buffer.getvalue()


def _cannot_convert(cause: str) -> CrsError:
    return CrsError(
        f"The coordinates cannot be converted to another CRS ({cause}). "
        "Check that the area and the layer each have the right CRS."
    )
