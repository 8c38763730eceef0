"""Decides once for a whole run how a raster's values become red, green and blue bytes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..addresses import short_name
from ..errors import RasterError, ReadError
from ..geometry import Bounds
from .image import MaskedImage
from .source import RasterInfo, Source

COLOURS = ("red", "green", "blue")
SAMPLE_WINDOWS, SAMPLE_WINDOW_PX, OVERVIEW_PX = 12, 64, 1024
STRETCH_PERCENTILES = (0.5, 99.5)
STRETCH_TARGET = (20, 230)  # Where those percentiles lie in ordinary aerial photographs.
DARKEST_MEDIAN = 0.25  # As a share of that range.
JPEG_SUFFIXES = (".jpg", ".jpeg")
JPEG_NOISE = 3  # How far compression moves a black or white collar.


class Stretch(NamedTuple):
    """The values that go to `STRETCH_TARGET`, and the curve between them."""

    low: float
    high: float
    gamma: float = 1.0


@dataclass(frozen=True)
class Rendering:
    """Bands, alpha and stretch."""

    bands: tuple[int, ...]  # Red, green and blue.
    alpha: int | None = None
    stretch: Stretch | None = None

    @classmethod
    def choose(cls, source: Source, bands: Sequence[int] = ()) -> Rendering:
        """Choose from a sample of the raster. `bands` is one grey band, or red, green and blue."""
        info = source.info
        chosen = _choose_bands(info, tuple(bands))
        alphas = [
            band
            for band, role in enumerate(info.roles, 1)
            if role == "alpha" and band not in chosen
        ]
        if info.shape is None:
            return cls(chosen, next(iter(alphas), None))
        alpha = next((band for band in alphas if _is_transparency(source, band, info.shape)), None)
        if info.dtype == np.uint8 or info.palette is not None:
            return cls(chosen, alpha)
        values, valid = _sample(source, cls(chosen, alpha), info.shape)
        return cls(chosen, alpha, _choose_stretch(values[:, valid & ~_is_fill(values)]))

    def read(
        self, source: Source, bounds: Bounds, shape: tuple[int, int]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the three bands' own values, and which pixels hold data."""
        distinct = list(dict.fromkeys(self.bands))
        values, valid = source.read([*distinct, *filter(None, [self.alpha])], bounds, shape)
        if source.info.address.lower().endswith(JPEG_SUFFIXES) and (values[:, -8:] == 128).all():
            # libjpeg pads a file that ends early with this grey, and warns once at most.
            raise ReadError(f"{short_name(source.info.address)} is cut short. Fetch it again.")
        # One band that happens to equal the NoData value is a dark pixel, not a hole.
        valid = valid[: len(distinct)].any(0) & np.isfinite(values).all(0)
        if self.alpha:
            valid &= values[-1] > 127
        return values[[distinct.index(band) for band in self.bands]], valid

    def render(self, source: Source, bounds: Bounds, shape: tuple[int, int]) -> MaskedImage:
        """Read a window as (rows, cols) pixels, and turn its values into colours."""
        values, valid = self.read(source, bounds, shape)
        palette = source.info.palette
        if palette is not None and set(self.bands) == {1}:
            rgba = palette.take(values[0].astype(int), axis=0, mode="clip").transpose(2, 0, 1)
            values, valid = rgba[:3], valid & (rgba[3] > 0)
        if self.stretch is None:
            fill = (values.max(0) <= JPEG_NOISE) | (values.min(0) >= 255 - JPEG_NOISE)
            return MaskedImage(np.nan_to_num(values).clip(0, 255).astype(np.float32), valid, fill)
        (low, high, gamma), (dark, bright) = self.stretch, STRETCH_TARGET
        scaled = (np.where(valid, values, low).astype(float) - low) / (high - low)
        if gamma != 1:
            scaled = scaled.clip(0) ** gamma
        rgb = (dark + scaled * (bright - dark)).clip(0, 255).astype(np.float32)
        return MaskedImage(rgb, valid, _is_fill(values))


def _choose_bands(info: RasterInfo, asked: tuple[int, ...]) -> tuple[int, ...]:
    count = len(info.roles)
    if len(asked) not in (0, 1, 3):
        raise RasterError(
            f"{len(asked)} bands were given. Give one grey band, or red, green, blue."
        )
    for band in asked:
        if not 1 <= band <= count:
            raise RasterError(
                f"{short_name(info.address)} has {count} band{'s' * (count != 1)}, but band {band} "
                f"was asked for. Choose bands from 1 to {count}."
            )
    bands = asked or info.shown_bands
    if not bands and all(colour in info.roles for colour in COLOURS):
        bands = tuple(info.roles.index(colour) + 1 for colour in COLOURS)
    bands = bands or ((1, 2, 3) if count >= 3 and "alpha" not in info.roles[:3] else (1,))
    return bands * 3 if len(bands) == 1 else bands


def _is_transparency(source: Source, band: int, shape: tuple[int, int]) -> bool:
    """Tell true alpha, which is nearly all clear or opaque, from near-infrared tagged as alpha."""
    values = _sample(source, Rendering((band,)), shape)[0][0]
    if not values.any():
        return True
    top = 255 if values.max() <= 255 else 65535
    shown = values[values > 0.1 * top]
    return bool(shown.size and (shown > 0.95 * top).mean() > 0.9)


def _choose_stretch(values: np.ndarray) -> Stretch | None:
    """Choose one stretch for all bands, which keeps their balance, or None if they are bytes."""
    if not values.size:
        return None
    if values.min() >= 0 and 64 <= values.max() <= 255:
        return None
    low, high = (float(f"{value:.6g}") for value in np.percentile(values, STRETCH_PERCENTILES))
    if high <= low:
        return Stretch(low - 1, low + 1)
    # A few bright roofs would leave all else nearly black, so lift a median that dark.
    median = max(0.02, (float(np.median(values)) - low) / (high - low))
    return Stretch(
        low, high, round(min(1, math.log(DARKEST_MEDIAN) / math.log(min(median, 0.5))), 2)
    )


def _is_fill(values: np.ndarray) -> np.ndarray:
    """Flag the pixels that hold a customary filler in every band, though it is not declared."""
    flags: np.ndarray = ((values == 0) | (values <= -9999) | (values == 65535)).all(0)
    return flags


def _sample(
    source: Source, rendering: Rendering, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """Return (bands, count) values and their validity, from windows spread over the raster."""
    whole, (rows, cols) = source.info.bounds, shape
    width, height = whole.width / cols, whole.height / rows
    side = min(rows, SAMPLE_WINDOW_PX), min(cols, SAMPLE_WINDOW_PX)
    parts = []
    for top in np.unique(np.linspace(0, rows - side[0], SAMPLE_WINDOWS).round()):
        for left in np.unique(np.linspace(0, cols - side[1], SAMPLE_WINDOWS).round()):
            west, north = whole.west + left * width, whole.north - top * height
            window = Bounds(west, north - side[0] * height, west + side[1] * width, north)
            with suppress(ReadError):  # The tiles there will be recorded as failed.
                parts.append(rendering.read(source, window, side))
    if not any((valid & ~_is_fill(values)).any() for values, valid in parts):
        # The windows may have missed a small patch of imagery in a mostly empty raster.
        parts = [rendering.read(source, whole, (min(rows, OVERVIEW_PX), min(cols, OVERVIEW_PX)))]
    return (
        np.concatenate([values.reshape(len(values), -1) for values, _ in parts], axis=1),
        np.concatenate([valid.ravel() for _, valid in parts]),
    )
