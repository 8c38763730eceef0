"""The Source for plain Python: any raster that rasterio opens."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
import rasterio
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from ...core.addresses import redact, short_name
from ...core.errors import RasterError, ReadError, first_line
from ...core.geometry import WGS84, Bounds, Point
from ...core.imagery.source import RasterInfo

GDAL_OPTIONS = {
    "GDAL_HTTP_MAX_RETRY": 2,
    "GDAL_HTTP_RETRY_DELAY": 1,
}
MIN_CACHE_BYTES, MAX_CACHE_BYTES = 32 * 2**20, 512 * 2**20
_FAULTS = (RasterioError, CPLE_BaseError)
_UNKNOWN_CRS = rasterio.CRS.from_wkt('LOCAL_CS["unknown",UNIT["metre",1]]')


@contextmanager
def open_raster(address: str, crs: str = "") -> Iterator[RasterioSource]:
    """Open a path or URL as north-up pixels, in its own CRS or warped into `crs`."""
    with ExitStack() as stack:
        try:
            with rasterio.Env(**GDAL_OPTIONS), warnings.catch_warnings():
                warnings.simplefilter("ignore", NotGeoreferencedWarning)
                dataset = original = stack.enter_context(closing(rasterio.open(address)))
                if not dataset.count:
                    raise RasterError(
                        f"{redact(address)} has no bands of its own. Give one of its subdatasets, "
                        f"such as {redact(next(iter(dataset.subdatasets), 'gdalinfo lists'))}."
                    )
                if crs and dataset.crs != crs and (own_crs := dataset.crs or dataset.gcps[1]):
                    dataset = stack.enter_context(closing(WarpedVRT(dataset, own_crs, crs)))
                elif _needs_turning(dataset):
                    dataset = stack.enter_context(closing(_north_up(dataset)))
                source = RasterioSource(dataset, original, address)
        except _FAULTS as error:
            raise _cannot_open(address, error) from error
        yield source


class RasterioSource:
    """An open dataset."""

    def __init__(self, dataset: DatasetReader, original: DatasetReader, address: str) -> None:
        self._dataset, self._block_cols = dataset, original.block_shapes[0][1]
        self._crs = None if dataset.crs == _UNKNOWN_CRS else dataset.crs
        # GDAL would derive a mask from a band tagged as alpha, which may be near-infrared.
        self._masked = not {MaskFlags.alpha, MaskFlags.all_valid} & {*dataset.mask_flag_enums[0]}
        plain = dataset.transform.is_identity  # QGIS hangs such an image from the origin.
        self.info = RasterInfo(
            address=str(Path(address).resolve()) if Path(address).exists() else redact(address),
            bounds=Bounds(*((0, -dataset.height, dataset.width, 0) if plain else dataset.bounds)),
            shape=dataset.shape,
            crs_wkt=self._crs.to_wkt() if self._crs and not plain else "",
            roles=tuple(role.name for role in dataset.colorinterp),
            dtype=np.dtype(dataset.dtypes[0].replace("complex_int16", "complex64")),
            palette=_palette(original),
        )

    def read(
        self, bands: Sequence[int], bounds: Bounds, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """See `Source.read`."""
        whole, dataset = self.info.bounds, self._dataset
        across, down = dataset.width / whole.width, dataset.height / whole.height
        window = Window(
            round((bounds.west - whole.west) * across),
            round((whole.north - bounds.north) * down),
            round(bounds.width * across),
            round(bounds.height * down),
        )
        how = {"window": window, "out_shape": shape}
        try:
            with rasterio.Env(**GDAL_OPTIONS, GDAL_CACHEMAX=self._cache_bytes(window)):
                values = np.stack([dataset.read(band, **how) for band in bands])
                if self._masked:
                    return values, np.stack([dataset.read_masks(band, **how) > 0 for band in bands])
        except _FAULTS as error:
            raise ReadError(
                f"{short_name(self.info.address)} is damaged or out of reach "
                f"({redact(first_line(error.__cause__ or error))}). Fetch it again."
            ) from error
        return values, np.ones(values.shape, dtype=bool)

    def _cache_bytes(self, window: Window) -> int:
        """Size GDAL's cache to hold the strips under a row of tiles, and no more."""
        row_bytes = self._block_cols * len(self.info.roles) * self.info.dtype.itemsize
        return min(max(MIN_CACHE_BYTES, int(1.5 * window.height * row_bytes)), MAX_CACHE_BYTES)

    def to_lon_lat(self, point: Point) -> Point | None:
        """See `Source.to_lon_lat`."""
        if not self.info.crs_wkt:
            return None
        try:
            with rasterio.Env():
                (lon,), (lat,) = warp.transform(self._crs, WGS84, [point[0]], [point[1]])
        except _FAULTS:
            return None
        return (lon, lat) if math.isfinite(lon + lat) else None


def _needs_turning(dataset: DatasetReader) -> bool:
    transform = dataset.transform
    if transform.is_identity:
        return bool(dataset.gcps[0])
    return bool(transform.b or transform.d or transform.a < 0 or transform.e > 0)


def _north_up(dataset: DatasetReader) -> WarpedVRT:
    """Warp a raster as QGIS does. Its empty corners are zero, and so count as a collar."""
    crs = dataset.crs or dataset.gcps[1] or _UNKNOWN_CRS
    if dataset.transform.is_identity:
        return WarpedVRT(dataset, src_crs=crs, crs=crs)
    t, (rows, cols) = dataset.transform, dataset.shape
    xs, ys = rasterio.transform.xy(t, [0, 0, rows, rows], [0, cols, 0, cols], offset="ul")
    width, height = math.hypot(t.a, t.d), math.hypot(t.b, t.e)
    if t.b or t.d:
        width = height = math.sqrt(width * height)
    return WarpedVRT(
        dataset,
        src_crs=crs,
        crs=crs,
        transform=rasterio.Affine(width, 0, min(xs), 0, -height, max(ys)),
        width=max(1, round((max(xs) - min(xs)) / width)),
        height=max(1, round((max(ys) - min(ys)) / height)),
        resampling=Resampling.nearest,
    )


def _palette(dataset: DatasetReader) -> np.ndarray | None:
    if dataset.colorinterp[0] != ColorInterp.palette:
        return None
    try:
        return np.array(list(dataset.colormap(1).values()), dtype=np.uint8)
    except ValueError:  # Tagged as a palette, but with no table.
        return None


def _cannot_open(address: str, error: Exception) -> RasterError:
    if ":" not in address[2:] and not address.startswith("/vsi") and not Path(address).exists():
        return RasterError(f"There is no file {address}. Check the path.")
    return RasterError(
        f"{redact(address)} cannot be opened as a raster ({redact(first_line(error))}). "
        "Give imagery such as a GeoTIFF; a vector layer or a damaged file will not do."
    )
