"""Chooses the stretch that makes a raster's ground look like an ordinary aerial photograph."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..geometry import Span
from .bands import COLOURS
from .sample import Sample, Window

PERCENTILES = (0.5, 99.5)
TARGET = (20, 230)  # Where those percentiles lie in ordinary aerial photographs.
DARKEST_MEDIAN = 0.25  # As a share of that range.
JPEG_NOISE = 3  # How far compression moves a black or white collar.
MIN_BYTES_HIGH = 160  # Fractions that stay under this are radiance or percent, not resampled bytes.

# Cloud is smooth and white, and far brighter than the ground that has texture.
MIN_CLOUD_EVENNESS = 0.6  # A cell's darkest values, as a share of its brightest.
MIN_CLOUD_GAIN = 2.5
MIN_CORE_SHARE = 0.4  # Of the cells that are so bright, those that must be even.
CLOUD_FRINGE_PX = 48
# Thin cloud lifts even the shadows, in blue as much as in red, above all that clear ground reaches.
SHADOW = 0.3  # The darkest value of a cell with a shadow, as a share of the ground's contrast.
MIN_VEIL, MIN_VEIL_WHITENESS, MIN_VEILED_SHARE = 0.85, 0.85, 0.01
# How far leaving it out must narrow the range, beside thick cloud and alone. By more, it was land.
MIN_FRINGE_EFFECT, MIN_LONE_EFFECT, MAX_VEIL_EFFECT = 1.12, 1.2, 2.5

# Badly exposed bytes keep to a narrow range, which is dark or else lies under a veil.
MIN_DULL_RANGE, MAX_DULL_RANGE = 12, 90
MAX_DARK_HIGH, MIN_VEILED_LOW, MAX_VEILED_HIGH = 100, 70, 245
# So do water, forest and desert, but they have no shapes, or a tint. These are shares of the range.
MIN_SHAPES, NO_TINT, SLIGHT_TINT, PLAIN_TINT = 0.2, 0.09, 0.2, 0.35
MAX_DUSK_HIGH = 55  # Only in a shadow is a forest so dark,
MAX_SHADOW_PX = 300  # and one may fill an image of this size.
MIN_BOLD_SHAPES = 0.35  # As a share of one band's range. Waves stay under this.
MAX_LIGHT_TINT = 3  # The most that one band is stretched beyond another.


class Stretch(NamedTuple):
    """The values that go to `TARGET`, and the curve between them.

    One serves all bands, which keeps their balance. The user's, or a tint's, has values for each.
    """

    low: float | list[float]
    high: float | list[float]
    gamma: float = 1.0

    @classmethod
    def between(cls, ranges: Sequence[Span]) -> Stretch:
        """Return the stretch that takes each band's range from black to white."""
        lows, highs = (
            [_rounded(black + (white - black) * level / 255) for black, white in ranges]
            for level in TARGET
        )
        return cls(lows, highs)

    @classmethod
    def over(cls, values: np.ndarray) -> Stretch:
        """Return the stretch that suits some pixels of ground."""
        low, high = map(_rounded, np.percentile(values, PERCENTILES))
        if high <= low:
            return cls(low - max(1, abs(low) / 1e6), low + max(1, abs(low) / 1e6))
        # A few bright roofs would leave all else nearly black, so lift a median that dark.
        median = min(max(0.02, (float(np.median(values)) - low) / (high - low)), 0.5)
        return cls(low, high, round(min(1, math.log(DARKEST_MEDIAN) / math.log(median)), 2))

    @classmethod
    def without_tint(cls, pixels: np.ndarray, *, is_veil: bool) -> Stretch:
        """Return the stretch that takes a veil's or a light's colour from (3, count) pixels."""
        lows, highs = np.percentile(pixels, PERCENTILES, axis=1)
        ranges = (highs - lows).clip(max(highs - lows) / (1 if is_veil else MAX_LIGHT_TINT))
        return cls([*map(_rounded, lows)], [*map(_rounded, lows + ranges)])

    @property
    def is_per_band(self) -> bool:
        """Whether each band has values of its own."""
        return isinstance(self.low, list)

    @property
    def range(self) -> float:
        """The widest distance from low to high."""
        return float(np.max(np.subtract(self.high, self.low)))

    def is_within(self, other: Stretch | None) -> bool:
        """Tell whether another stretch, or else plain bytes, shows about all that this does."""
        low, high = (other.low, other.high) if other else (0, 255)
        slack = np.subtract(self.high, self.low) / 10
        return bool(np.all((low - slack <= self.low) & (self.high <= high + slack)))

    def apply(self, values: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """Turn (3, rows, cols) values into floats from 0 to 255."""
        low, high = (np.reshape(limit, (-1, 1, 1)) for limit in (self.low, self.high))
        scaled = (np.where(valid, values, low).astype(float) - low) / (high - low)
        if self.gamma != 1:
            scaled = scaled.clip(0) ** self.gamma
        rgb: np.ndarray = TARGET[0] + scaled * (TARGET[1] - TARGET[0])
        return rgb.clip(0, 255).astype(np.float32)


class Exposure(NamedTuple):
    """A stretch, or None for bytes that are used as they are."""

    stretch: Stretch | None = None
    doubt: str = ""  # A notice, if the ground may not look as it should.


def is_black_or_white(values: np.ndarray, black: float = JPEG_NOISE) -> np.ndarray:
    """Flag the pixels of (bands, ...) bytes that have a collar's colour."""
    flags: np.ndarray = (values.max(0) <= black) | (values.min(0) >= 255 - JPEG_NOISE)
    return flags


def may_be_dull(windows: Iterable[Window]) -> bool:
    """Tell whether bytes keep to a narrow range. Ordinary imagery soon shows that it does not."""
    lows, highs = np.full(3, math.inf), np.full(3, -math.inf)
    for values, valid, *_ in windows:
        ground = values[:, valid & ~is_black_or_white(values)]
        if ground.size > values.size / 2:
            darkest, brightest = np.percentile(ground, (2, 98), axis=1)
            lows, highs = np.minimum(lows, darkest), np.maximum(highs, brightest)
            if max(highs - lows) > MAX_DULL_RANGE:
                return False
    return bool(any(lows < highs) and (max(highs) <= MAX_DARK_HIGH or min(lows) >= MIN_VEILED_LOW))


def expose_bytes(sample: Sample, shape: tuple[int, int]) -> Exposure:
    """Stretch bytes only if they show varied ground, too darkly or through haze."""
    sample = sample.without(is_black_or_white(sample.values, black=0))
    if not sample.whole_cells.any():
        return Exposure()
    pixels, is_wide = sample.pixels, max(shape) > MAX_SHADOW_PX
    low, high = np.percentile(pixels, PERCENTILES)
    shapes = np.ptp(np.percentile(sample.values[:, sample.whole_cells].mean((0, 2)), (5, 95)))
    band_range = np.ptp(np.percentile(pixels, PERCENTILES, axis=1), axis=0).max()
    colour = pixels.mean(1)
    strongest, is_veiled = COLOURS[colour.argmax()], low >= MIN_VEILED_LOW
    is_dull = _is_dull(low, high, high - low) and shapes >= MIN_SHAPES * (high - low)
    tint = np.ptp(colour) / (high - low) if is_dull else math.inf
    if tint <= (SLIGHT_TINT if is_wide and high <= MAX_DUSK_HIGH else NO_TINT):
        return Exposure(Stretch.over(pixels))
    # Ground with bold shapes is never pale blue throughout, and only a forest is dark throughout.
    is_bold = is_wide and _is_dull(low, high, band_range) and shapes >= MIN_BOLD_SHAPES * band_range
    if is_bold and (strongest == "blue" or (strongest == "red" and not is_veiled)):
        return Exposure(Stretch.without_tint(pixels, is_veil=is_veiled))
    if is_bold and high <= MAX_DUSK_HIGH:
        return Exposure(Stretch.over(pixels))
    may_be_haze = is_veiled and (is_bold or (is_dull and strongest == "blue"))
    if is_wide and (tint <= PLAIN_TINT or may_be_haze):
        return Exposure(
            doubt="The imagery is dark or has little contrast, and is used as it is. If the ground "
            "does not really look so, stretch the layer in QGIS, or correct the file."
        )
    return Exposure()


def expose(sample: Sample, shape: tuple[int, int]) -> Exposure:
    """Stretch values of any type by their clear ground, unless they are really bytes."""
    pixels = sample.pixels
    if not pixels.size:
        return Exposure()
    is_radiance = np.percentile(pixels, PERCENTILES[1]) < MIN_BYTES_HIGH and (pixels % 1).any()
    if pixels.min() >= 0 and 64 <= pixels.max() <= 255 and not is_radiance:
        return expose_bytes(sample, shape)
    cloud = _cloud(sample)
    sample = sample.without(cloud[:, None])
    whole = Stretch.over(sample.pixels)
    veiled = _thin_cloud(sample, is_cloudy=bool(cloud.any()))
    clear = Stretch.over(sample.without(veiled[:, None]).pixels) if veiled.any() else whole
    min_effect = MIN_FRINGE_EFFECT if cloud.any() else MIN_LONE_EFFECT
    if not min_effect < whole.range / clear.range < MAX_VEIL_EFFECT:
        return Exposure(whole)
    if cloud.any():
        return Exposure(clear)
    return Exposure(  # With no thick cloud beside it, thin cloud looks like pale ground.
        whole,
        "A pale part of the imagery sets its stretch. If that is thin cloud, the clear ground is "
        "shown too dark: type the layer's minimum and maximum in QGIS, or mask the cloud.",
    )


def _is_dull(low: float, high: float, levels: float) -> bool:
    is_veiled = low >= MIN_VEILED_LOW and high <= MAX_VEILED_HIGH
    return MIN_DULL_RANGE <= levels <= MAX_DULL_RANGE and (high <= MAX_DARK_HIGH or is_veiled)


def _cloud(sample: Sample) -> np.ndarray:
    """Flag the sample's cells that show cloud, or its thin fringe."""
    floor = np.percentile(sample.pixels, PERCENTILES[0])
    darkest = np.percentile(sample.values.min(0), 5, axis=1) - floor
    level, brightest = np.percentile(sample.values.max(0), (50, 95), axis=1) - floor
    is_whole, is_even = sample.whole_cells, darkest > MIN_CLOUD_EVENNESS * brightest
    none = np.zeros_like(is_whole)
    if not (textured := is_whole & ~is_even).any():
        return none
    bright = is_whole & (level > MIN_CLOUD_GAIN * max(0, np.percentile(level[textured], 80)))
    cores = bright & is_even
    if not cores.any() or cores.sum() < MIN_CORE_SHARE * bright.sum():
        return none
    cloud = sample.around(cores, CLOUD_FRINGE_PX)
    if not (textured & ~cloud).any():
        cloud = bright
    top = np.percentile(brightest[textured & ~cloud], 95)
    if top < abs(floor) / 2:  # What is left is as plain as water, so the bright part is land.
        return none
    return np.asarray(cloud | (darkest > top) | (level > MIN_CLOUD_GAIN * top))


def _thin_cloud(sample: Sample, *, is_cloudy: bool) -> np.ndarray:
    """Flag the cells that outshine all those with a shadow, if there is a sign of cloud."""
    is_whole, values = sample.whole_cells, sample.values.astype(float)
    none = np.zeros_like(is_whole)
    if not is_whole.any():
        return none
    darkest, brightest = values.min(2), values.max(2)
    floor = np.percentile(darkest[:, is_whole], 2, axis=1, keepdims=True)
    red, _, blue = lifts = darkest - floor
    lift, peak = lifts.min(0), (brightest - floor).max(0)
    is_dark = is_whole & (lift <= np.percentile(lift[is_whole], 60))
    contrast = np.percentile((brightest - darkest).mean(0)[is_dark], 99)
    top = np.percentile(peak[is_whole & (lift <= SHADOW * contrast)], 99)
    is_veiled = is_whole & (lift > MIN_VEIL * top) & (blue >= MIN_VEIL_WHITENESS * red)
    if is_cloudy or is_veiled.sum() >= MIN_VEILED_SHARE * is_whole.sum():
        return np.asarray(peak > top)
    return none


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
