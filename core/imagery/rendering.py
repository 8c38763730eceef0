"""Decides once for a whole run how a raster's values become red, green and blue bytes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import tee

import numpy as np

from ..addresses import short_name
from ..errors import RasterError, ReadError
from ..geometry import Bounds, Span
from .bands import COLOURS, choose_bands
from .exposure import (
    JPEG_NOISE,
    Exposure,
    Stretch,
    expose,
    expose_bytes,
    is_black_or_white,
    may_be_dull,
)
from .image import MIN_COLLAR_SHARE, MaskedImage, has_padding, white_ground
from .sample import Sample, Window, read_overview, read_windows
from .source import RasterInfo, Source
from .terrain import is_terrain

__all__ = ["COLOURS", "Rendering", "Stretch"]

JPEG_SUFFIXES = (".jpg", ".jpeg")
GLANCES_ACROSS = 4  # Bytes are sampled in full only if so many windows a side all look dull.
MIN_WHITEOUT_SHARE = 0.6  # So white a window may lack the outline that tells snow from a collar,
WHITEOUT_REACH, WHITEOUT_PX = 2, 224  # so it is judged with so many on each side, at this height.


@dataclass(frozen=True)
class Rendering:
    """Bands, alpha, fill and stretch."""

    bands: tuple[int, ...]  # Red, green and blue.
    alpha: int | None = None
    stretch: Stretch | None = None
    fill: float | None = None  # The stored number that serves as NoData, though it is not declared.
    is_terrain: bool = field(default=False, compare=False)  # Heights, and no photograph.
    doubts: tuple[str, ...] = field(default=(), compare=False)  # Notices of what had to be guessed.

    @classmethod
    def choose(cls, source: Source, bands: Sequence[int] = ()) -> Rendering:
        """Choose from a sample of the raster. `bands` is one grey band, or red, green and blue."""
        return cls._choose(source, bands, source.info.shown_ranges)

    @classmethod
    def recorded(cls, source: Source, bands: Sequence[int], stretch: Stretch | None) -> Rendering:
        """Return the colours that a layer was made with, unless they do not suit these values."""
        measured = cls._choose(source, bands, {})
        if not (stretch and stretch.is_per_band):
            # Format 1 does not say whether its stretch is for packed values.
            is_comparable = not source.info.packing
            if not is_comparable or (measured.stretch and not measured.stretch.is_within(stretch)):
                return measured
        return replace(measured, stretch=stretch, doubts=())

    @classmethod
    def _choose(cls, source: Source, asked: Sequence[int], ranges: Mapping[int, Span]) -> Rendering:
        info = source.info
        if info.dtype.kind == "c":
            raise RasterError(
                f"{short_name(info.address)} holds complex numbers, not colours. "
                "Choose optical imagery."
            )
        alpha = _find_alpha(source, asked or info.shown_bands)
        bands, band_doubt = choose_bands(info, asked, alpha)
        rendering = cls(bands, None if alpha in bands else alpha)
        stretch, doubt = Exposure()
        if info.shape and info.palette is None:
            read = partial(rendering.read, source)
            glances, again = tee(read_windows(read, info.bounds, info.shape, GLANCES_ACROSS))
            rendering, (stretch, doubt) = rendering._expose(source, info.shape, glances)
            rendering = replace(rendering, is_terrain=not asked and is_terrain(info, again))
        if all(band in ranges for band in bands):
            stretch, doubt = Stretch.between([ranges[band] for band in bands]), ""
        if rendering.is_terrain:
            doubt = (
                f"Warning: {info.name} holds elevation (a DEM), so its tiles are flagged as "
                "unfamiliar. If it is a photograph, choose its bands yourself."
            )
        return replace(rendering, stretch=stretch, doubts=tuple(filter(None, (band_doubt, doubt))))

    def read(
        self, source: Source, bounds: Bounds, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the three bands' own values, and which pixels hold data."""
        distinct = list(dict.fromkeys(self.bands))
        values, valid = source.read([*distinct, *filter(None, [self.alpha])], bounds, shape)
        if source.info.address.lower().endswith(JPEG_SUFFIXES) and (values[:, -8:] == 128).all():
            # libjpeg pads a file that ends early with this grey, and warns once at most.
            raise ReadError(f"{short_name(source.info.address)} is cut short. Fetch it again.")
        colours = values[[distinct.index(band) for band in self.bands]]
        if source.info.shape is None and has_padding(colours):
            raise ReadError(
                f"A tile of {short_name(source.info.address)} is cut short. Once it is repaired, "
                "clear QGIS's network cache, restart QGIS and resume the run."
            )
        # One band that happens to equal the NoData value is a dark pixel, not a hole.
        valid = valid[: len(distinct)].any(0) & np.isfinite(values).all(0)
        if 255 in source.info.no_data and source.info.palette is None and not valid.all():
            valid |= white_ground(colours, valid)
        if self.fill is not None:
            valid &= (self._stored(source.info, colours) != self.fill).any(0)
        if self.alpha:
            valid &= values[-1] > 127
        return colours, valid

    def render(self, source: Source, bounds: Bounds, shape: tuple[int, int]) -> MaskedImage:
        """Read a window as (rows, cols) pixels, and turn its values into colours."""
        image = self._colour(source, bounds, shape)
        if image.fill is None or image.fill.mean() < MIN_COLLAR_SHARE / 2:
            return image
        white = image.white
        is_ground = white.mean() >= MIN_COLLAR_SHARE / 2 and image.has_glare()
        if not is_ground and white.mean() >= MIN_WHITEOUT_SHARE:
            is_ground = self._is_amid_glare(source, bounds)
        return replace(image, fill=image.fill & ~white) if is_ground else image

    def _is_amid_glare(self, source: Source, bounds: Bounds) -> bool:
        """Look to the west and the east. Other rows would be slow to reach in a striped file."""
        reach = WHITEOUT_REACH * bounds.width
        row = bounds._replace(west=bounds.west - reach, east=bounds.east + reach)
        row = row.intersection(source.info.bounds) or bounds
        shape = WHITEOUT_PX, max(1, round(WHITEOUT_PX * row.width / bounds.width))
        with suppress(ReadError):
            return self._colour(source, row, shape).has_glare()
        return False

    def _colour(self, source: Source, bounds: Bounds, shape: tuple[int, int]) -> MaskedImage:
        values, valid = self.read(source, bounds, shape)
        palette = source.info.palette
        if palette is not None and set(self.bands) == {1}:
            rgba = palette.take(values[0].astype(int), axis=0, mode="clip").transpose(2, 0, 1)
            values, valid = rgba[:3], valid & (rgba[3] > 0)
        if self.stretch is None:
            rgb = values if values.dtype == np.uint8 else np.nan_to_num(values).clip(0, 255)
            return MaskedImage(rgb.astype(np.float32), valid, is_black_or_white(values))
        if source.info.dtype == np.uint8:  # The shadows of dark imagery are nearly black too.
            fill = is_black_or_white(values, np.clip(np.min(self.stretch.low) / 2, 0, JPEG_NOISE))
        else:
            fill = _is_customary_fill(self._stored(source.info, values))
        return MaskedImage(self.stretch.apply(values, valid), valid, fill)

    def _expose(
        self, source: Source, shape: tuple[int, int], glances: Iterable[Window]
    ) -> tuple[Rendering, Exposure]:
        """Find the undeclared fill, and then the stretch that suits the rest."""
        info, read = source.info, partial(self.read, source)
        if info.dtype == np.uint8:
            if not may_be_dull(glances):
                return self, Exposure()
            return self, expose_bytes(Sample.take(read, info.bounds, shape), shape)
        sample = Sample.take(read, info.bounds, shape)
        stored = self._stored(info, sample.values)
        fill = _find_fill(replace(sample, values=stored))
        ground = sample.without(_is_customary_fill(stored) | (stored == fill).all(0))
        return replace(self, fill=fill), expose(ground, shape)

    def _stored(self, info: RasterInfo, values: np.ndarray) -> np.ndarray:
        """Return the numbers that the file holds for (3, rows, cols) values."""
        if not info.packing:
            return values
        scale, offset = np.array([info.packing[band - 1] for band in self.bands]).T[..., None, None]
        return np.asarray((values - offset) / scale).round(1)


def _find_alpha(source: Source, chosen: Sequence[int]) -> int | None:
    info = source.info
    tagged = [band for band, role in enumerate(info.roles, 1) if role == "alpha"]
    alphas = (
        band
        for band in tagged
        if band not in chosen and (info.shape is None or _is_transparency(source, band, info.shape))
    )
    return next(alphas, None)


def _is_transparency(source: Source, band: int, shape: tuple[int, int]) -> bool:
    """Tell true alpha, which is nearly all clear or opaque, from near-infrared tagged as alpha."""
    read, whole = partial(Rendering((band,)).read, source), source.info.bounds
    values = np.array([window.values for window in read_windows(read, whole, shape)])
    if not values.any():
        values = read_overview(read, whole, shape).values
    if not values.any():
        return True
    top = 255 if values.max() <= 255 else 65535
    shown = values[values > 0.1 * top]
    return bool(shown.size and (shown > 0.95 * top).mean() > 0.9)


def _is_customary_fill(values: np.ndarray) -> np.ndarray:
    """Flag the pixels that hold a well-known filler in every band, though it is not declared."""
    flags: np.ndarray = (values == 0) | (values <= -9999) | (values == 65535) | (values >= 1e30)
    return np.asarray(flags.all(0))


def _find_fill(sample: Sample) -> float | None:
    """Return the number that fills whole cells at the raster's edge, in every band.

    One that the ground's own brightest values reach is a saturated sensor.
    """
    firsts = sample.values[0, :, 0]
    filled = (sample.values == firsts[:, None]).all((0, 2)) & sample.whole_cells & sample.on_border
    if not filled.any():
        return None
    numbers, counts = np.unique(firsts[filled], return_counts=True)
    fill = float(numbers[counts.argmax()])
    ground = sample.without((sample.values == fill).all(0)).pixels
    if not ground.size:
        return None
    low, high = np.percentile(ground, (0.1, 99.9))
    return None if abs(fill - high) <= (high - low) / 20 else fill
