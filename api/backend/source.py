"""The Source for plain Python: any raster that rasterio opens."""

from __future__ import annotations

import html
import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import numpy as np
import rasterio
from rasterio import warp
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT
from rasterio.windows import Window

from ...core.addresses import redact, short_name
from ...core.errors import RasterError, ReadError, first_line
from ...core.geometry import WGS84, Bounds, Point
from ...core.imagery.locations import band_files, locate, stored_address
from ...core.imagery.remote import HTTP_OPTIONS, Patience
from ...core.imagery.scale import OWN_DEGREES
from ...core.imagery.source import BandLabel, Packing, RasterInfo

MIN_CACHE_BYTES, MAX_CACHE_BYTES = 32 * 2**20, 512 * 2**20
PEEKED_VRT_SOURCES = 3
_FAULTS = (RasterioError, CPLE_BaseError, CRSError, UnicodeError)
_UNKNOWN_CRS = rasterio.CRS.from_wkt('LOCAL_CS["unknown",UNIT["metre",1]]')


@contextmanager
def open_raster(address: str, crs: str = "") -> Iterator[RasterioSource]:
    """Open a path or URL as north-up pixels, in its own CRS or warped into `crs`."""
    with ExitStack() as stack:
        try:
            with _environment(), warnings.catch_warnings():
                warnings.simplefilter("ignore", NotGeoreferencedWarning)
                name = _stack_of(files) if (files := band_files(address)) else address
                dataset = original = stack.enter_context(closing(rasterio.open(name)))
                _check(dataset, address)
                if crs and dataset.crs != crs and _own_crs(dataset):
                    dataset = stack.enter_context(closing(_warped(dataset, crs)))
                elif _needs_turning(dataset):
                    dataset = stack.enter_context(closing(_north_up(dataset)))
                source = RasterioSource(dataset, original, address)
        except _FAULTS as error:
            raise _cannot_open(address, error) from error
        yield source


class RasterioSource:
    """An open dataset."""

    def __init__(self, dataset: DatasetReader, original: DatasetReader, address: str) -> None:
        self._dataset, self._address = dataset, address
        self._row_bytes, self._patience = _block_row_bytes(original), Patience()
        # GDAL would derive a mask from a band tagged as alpha, which may be near-infrared.
        self._masked = not {MaskFlags.alpha, MaskFlags.all_valid} & {*dataset.mask_flag_enums[0]}
        plain = dataset.transform.is_identity  # QGIS hangs such an image from the origin.
        packing = tuple(map(Packing, original.scales, original.offsets))
        packing = packing if set(packing) != {Packing()} else ()
        dtype = np.dtype(dataset.dtypes[0].replace("complex_int16", "complex64"))
        self.info = RasterInfo(
            address=stored_address(address),
            bounds=Bounds(*((0, -dataset.height, dataset.width, 0) if plain else dataset.bounds)),
            shape=dataset.shape,
            crs_wkt=dataset.crs.to_wkt() if _own_crs(original) and not plain else "",
            roles=tuple(role.name for role in dataset.colorinterp),
            dtype=np.dtype("float32") if packing and dtype.kind in "iu" else dtype,
            palette=_palette(original),
            labels=_labels(original),
            packing=packing,
            no_data=() if original.nodata is None else (original.nodata,),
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
        with self._patience.reading():
            values, valid = self._read_window(bands, window, shape)
        if self.info.packing:
            scale, offset = np.array([self.info.packing[band - 1] for band in bands]).T
            unpacked = values * scale[:, None, None] + offset[:, None, None]
            values = np.where(valid, unpacked, values).astype(self.info.dtype)
        return values, valid

    def _read_window(
        self, bands: Sequence[int], window: Window, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        dataset, how = self._dataset, {"window": window, "out_shape": shape}
        try:
            with _environment(GDAL_CACHEMAX=self._cache_bytes(window.height)):
                values = np.stack([dataset.read(band, **how) for band in bands])
                if self._masked:
                    return values, np.stack([dataset.read_masks(band, **how) > 0 for band in bands])
        except _FAULTS as error:
            raise ReadError(
                f"{short_name(self.info.address)} is damaged or out of reach "
                f"({_cause(error.__cause__ or error, self._address)}). Fetch it again."
            ) from error
        return values, np.ones(values.shape, dtype=bool)

    def _cache_bytes(self, rows: int) -> int:
        """Size GDAL's cache for the blocks under a row of tiles, so that each is decoded once.

        That is worth much memory for strips, which every tile needs, and less for square blocks.
        """
        dataset = self._dataset
        pixel_bytes = dataset.count * self.info.dtype.itemsize
        squares = (rows + 2 * dataset.block_shapes[0][0]) * dataset.width * pixel_bytes
        wanted = max(1.5 * rows * self._row_bytes, squares * (squares <= MAX_CACHE_BYTES / 2))
        return int(np.clip(wanted, MIN_CACHE_BYTES, MAX_CACHE_BYTES))

    def to_lon_lat(self, point: Point) -> Point | None:
        """See `Source.to_lon_lat`."""
        if not self.info.crs_wkt:
            return None
        try:
            with rasterio.Env():
                (lon,), (lat,) = warp.transform(self._dataset.crs, OWN_DEGREES, *zip(point))
        except _FAULTS:
            return None
        return (lon, lat) if math.isfinite(lon + lat) else None


def _environment(**options: object) -> rasterio.Env:
    return rasterio.Env(
        **options, **{key: os.getenv(key) or HTTP_OPTIONS[key] for key in HTTP_OPTIONS}
    )


def _check(dataset: DatasetReader, address: str) -> None:
    if not dataset.count:
        raise RasterError(
            f"{redact(address)} has no bands of its own. Give one of its subdatasets, "
            f"such as {redact(next(iter(dataset.subdatasets), 'gdalinfo lists'))}."
        )
    if dataset.transform.is_degenerate or not np.isfinite(dataset.transform).all():
        raise RasterError(f"{redact(address)} has pixels of no size. Correct its georeferencing.")


def _stack_of(files: Sequence[Path]) -> str:
    """Return a VRT with a band for each of some grey files, which share a grid."""
    bands = ""
    for file in files:
        with rasterio.open(file) as grey:
            kind = rasterio.dtypes.typename_fwd[rasterio.dtypes.dtype_rev[grey.dtypes[0]]]
            no_data = "" if grey.nodata is None else f"<NoDataValue>{grey.nodata}</NoDataValue>"
            bands += (
                f'<VRTRasterBand dataType="{kind}">{no_data}<Scale>{grey.scales[0]}</Scale>'
                f"<Offset>{grey.offsets[0]}</Offset><SimpleSource><SourceFilename>"
                f"{html.escape(str(file), quote=False)}</SourceFilename></SimpleSource>"
                "</VRTRasterBand>"
            )
            start = (
                f'<VRTDataset rasterXSize="{grey.width}" rasterYSize="{grey.height}">'
                f"<SRS>{html.escape(grey.crs.to_wkt() if grey.crs else '', quote=False)}</SRS>"
                f"<GeoTransform>{','.join(map(str, grey.transform.to_gdal()))}</GeoTransform>"
            )
    return f"{start}{bands}</VRTDataset>"


def _block_row_bytes(dataset: DatasetReader, depth: int = 2) -> int:
    """Return what one row of pixels costs in the cache. A VRT's blocks are those of its files."""
    pixel_bytes = np.dtype(dataset.dtypes[0].replace("complex_int16", "complex64")).itemsize
    costs = [dataset.block_shapes[0][1] * pixel_bytes]
    if dataset.driver == "VRT" and depth:
        for file in [file for file in dataset.files if file != dataset.name][:PEEKED_VRT_SOURCES]:
            with suppress(*_FAULTS), rasterio.open(file) as part:
                costs += [_block_row_bytes(part, depth - 1) // part.count] if part.count else []
    return int(max(costs) * dataset.count)


def _labels(dataset: DatasetReader) -> tuple[BandLabel, ...]:
    try:
        return tuple(
            BandLabel(description or "", dataset.tags(band) | dataset.tags(band, "IMAGERY"))
            for band, description in enumerate(dataset.descriptions, 1)
        )
    except UnicodeError:  # Old software writes them in its own code page.
        return ()


def _is_placed_by_rpcs(dataset: DatasetReader) -> bool:
    return bool(dataset.transform.is_identity and not dataset.gcps[0] and dataset.tags(ns="RPC"))


def _own_crs(dataset: DatasetReader) -> rasterio.CRS | str | None:
    return WGS84 if _is_placed_by_rpcs(dataset) else dataset.crs or dataset.gcps[1]


def _needs_turning(dataset: DatasetReader) -> bool:
    transform = dataset.transform
    if transform.is_identity:
        return bool(dataset.gcps[0]) or _is_placed_by_rpcs(dataset)
    return bool(transform.b or transform.d or transform.a < 0 or transform.e > 0)


def _warped(dataset: DatasetReader, crs: rasterio.CRS | str) -> WarpedVRT:
    """Warp into `crs`. RPCs place the image at their own mean height, as in QGIS."""
    height = dataset.tags(ns="RPC").get("HEIGHT_OFF") if _is_placed_by_rpcs(dataset) else None
    options = {"RPC_HEIGHT": height} if height else {}
    return WarpedVRT(dataset, _own_crs(dataset) or crs, crs, **options)


def _north_up(dataset: DatasetReader) -> WarpedVRT:
    """Warp a raster as QGIS does. Its empty corners are zero, and so count as a collar."""
    crs = _own_crs(dataset) or _UNKNOWN_CRS
    if dataset.transform.is_identity:
        return _warped(dataset, crs)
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
    if isinstance(error, UnicodeEncodeError):
        shown = redact(address).encode(errors="replace").decode()
        return RasterError(f"The name {shown} is not in UTF-8, which GDAL needs. Rename the file.")
    is_path = ":" not in address[2:] and not address.startswith("/vsi")
    if is_path and not (os.path.exists(address) or locate(address)):  # noqa: PTH110 (never raises)
        return RasterError(f"There is no file {address}. Check the path.")
    remedy = (
        "Give imagery such as a GeoTIFF; a vector layer or a damaged file will not do."
        if is_path or locate(address)
        else "Check the address and the network."
    )
    return RasterError(
        f"{redact(address)} cannot be opened as a raster ({_cause(error, address)}). {remedy}"
    )


def _cause(error: BaseException, address: str) -> str:
    """Quote GDAL, which names a URL by all that follows its last slash."""
    return redact(first_line(error).replace(short_name(address), short_name(redact(address))))
