"""Write a query's score over a whole layer as a raster."""

from __future__ import annotations

from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np

from ..backend import Backend
from ..errors import QueryError, RasterError, StoreError
from ..files import has_content
from ..geometry import Bounds
from ..layer.hits import Hits
from ..layer.replacement import Destination
from ..layer.tile_layer import TileLayer

MAX_SIDE_PX = 2048
SMALL_PX = 3  # Tiles of up to so many pixels a side are painted all at once.


def heat_map(
    backend: Backend, hits: Hits, layer: TileLayer, output: Path, *, overwrite: bool = False
) -> None:
    """Write a GeoTIFF with the score of every tile of `layer`, which `hits` were ranked in."""
    if not hits.conditions:
        raise QueryError("A heat map shows the scores of a search. Give a query or an example.")
    if output.suffix.lower() not in (".tif", ".tiff"):
        raise StoreError(f"A heat map is a GeoTIFF, which {output.name} is not. End it in .tif.")
    scores = hits.conditions[hits.layers.index(layer)].score(layer.index)
    values = np.maximum(scores.evidence, scores.closeness).clip(0, 1) * scores.allowed
    shown = layer.index.has_caption & np.isfinite(layer.bounds).all(1)
    if not shown.any():
        raise StoreError(f"{layer.path.name} has no captioned tile. Caption the imagery again.")
    pixels, extent = _paint(layer.bounds[shown], values[shown])
    inputs: list[str | Path] = [layer.path, *(source.address for source in layer.settings.sources)]
    with Destination(output, overwrite, backend.open_store, inputs).replacing() as draft:
        if has_content(output) and not _is_heat_map(backend, output):
            raise StoreError(f"{output} is no heat map, and would be lost. Choose another name.")
        backend.toolkit.write_raster(draft, pixels, extent, layer.crs_wkt)


def _is_heat_map(backend: Backend, path: Path) -> bool:
    """Tell whether a raster is one small band of scores, and so not a sheet of imagery."""
    with suppress(RasterError):
        info = (source := backend.open_source(path)).info
        is_one_band = len(info.roles) == 1 and info.dtype == np.float32
        if is_one_band and info.shape and max(info.shape) <= MAX_SIDE_PX:
            values, _ = source.read([1], info.bounds, info.shape)
            return not ((values < 0) | (values > 1)).any()
    return False


def _paint(bounds: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, Bounds]:
    """Give each pixel the highest value of the tiles over it, and NaN where there is none."""
    extent, order = Bounds.around(bounds), np.argsort(values)  # Of repeated writes, the last holds.
    bounds, values = bounds[order], values[order]
    size = np.array([extent.height, extent.width])
    tile_size = np.quantile(bounds[:, :1:-1] - bounds[:, 1::-1], 0.1, axis=0)
    shape = (SMALL_PX * size / tile_size.clip(1e-12)).round().clip(1, MAX_SIDE_PX).astype(int)
    starts = np.c_[extent.north - bounds[:, 3], bounds[:, 0] - extent.west] * shape / size
    stops = np.c_[extent.north - bounds[:, 1], bounds[:, 2] - extent.west] * shape / size
    starts = starts.round().astype(int).clip(0, shape - 1)
    spans = (stops.round().astype(int) - starts).clip(1)
    pixels = np.full(shape, np.nan, dtype=np.float32)
    small = (spans <= SMALL_PX + 1).all(1)
    for offset in product(range(SMALL_PX + 1), repeat=2):
        covering = small & (spans > offset).all(1)
        places = tuple((starts[covering] + offset).T)
        pixels[places] = np.fmax(pixels[places], values[covering])
    for (row, col), (rows, cols), value in zip(starts[~small], spans[~small], values[~small]):
        window = pixels[row : row + rows, col : col + cols]
        np.fmax(window, value, out=window)
    return pixels, extent
