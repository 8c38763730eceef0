"""Chooses the stretch that makes a raster's ground look like an ordinary aerial photograph."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..geometry import Span
from .sample import Sample, Window

PERCENTILES = (0.5, 99.5)
TARGET = (20, 230)  # Where those percentiles lie in ordinary aerial photographs.
DARKEST_MEDIAN = 0.25  # As a share of that range.
JPEG_NOISE = 3  # How far compression moves a black or white collar.

# Cloud is smooth and white, and far brighter than the ground that has texture.
MIN_CLOUD_EVENNESS = 0.6  # A cell's darkest values, as a share of its brightest.
MIN_CLOUD_GAIN = 2.5
MIN_CORE_SHARE = 0.4  # Of the cells that are so bright, those that must be even.
CLOUD_FRINGE_PX = 48

# Badly exposed bytes keep to a narrow range, which is dark or else lies under a veil.
MIN_DULL_RANGE, MAX_DULL_RANGE = 12, 90
MAX_DARK_HIGH, MIN_VEILED_LOW, MAX_VEILED_HIGH = 100, 70, 245
# So do water, forest and desert, but they have no shapes, or a tint. These are shares of the range.
MIN_SHAPES, NO_TINT, SLIGHT_TINT, PLAIN_TINT = 0.2, 0.09, 0.2, 0.35
MAX_DUSK_HIGH = 55  # Only in a shadow is a forest so dark,
MAX_SHADOW_PX = 300  # and one may fill an image of this size.


class Stretch(NamedTuple):
    """The values that go to `TARGET`, and the curve between them.

    A measured one serves all bands, which keeps their balance. The user's has values for each.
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

    @property
    def is_the_users(self) -> bool:
        """Whether it was chosen, and so cannot be measured again."""
        return isinstance(self.low, list)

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
    low, high = math.inf, -math.inf
    for values, valid, *_ in windows:
        ground = values[:, valid & ~is_black_or_white(values)]
        if ground.size > values.size / 2:
            darkest, brightest = np.percentile(ground, (2, 98))
            low, high = min(low, darkest), max(high, brightest)
            if high - low > MAX_DULL_RANGE:
                return False
    return low < high and (high <= MAX_DARK_HIGH or low >= MIN_VEILED_LOW)


def expose_bytes(sample: Sample, shape: tuple[int, int]) -> Exposure:
    """Stretch bytes only if they show varied ground, too darkly or through haze."""
    sample = sample.without(is_black_or_white(sample.values, black=0))
    if not sample.whole_cells.any():
        return Exposure()
    pixels, is_wide = sample.pixels, max(shape) > MAX_SHADOW_PX
    low, high = np.percentile(pixels, PERCENTILES)
    shapes = np.ptp(np.percentile(sample.values[:, sample.whole_cells].mean((0, 2)), (5, 95)))
    if not _is_dull(low, high) or shapes < MIN_SHAPES * (high - low):
        return Exposure()
    colour = pixels.mean(1)
    tint = np.ptp(colour) / (high - low)
    if tint <= (SLIGHT_TINT if is_wide and high <= MAX_DUSK_HIGH else NO_TINT):
        return Exposure(Stretch.over(pixels))
    may_be_blue_haze = low >= MIN_VEILED_LOW and colour.argmax() == 2
    if is_wide and (tint <= PLAIN_TINT or may_be_blue_haze):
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
    if pixels.min() >= 0 and 64 <= pixels.max() <= 255:
        return expose_bytes(sample, shape)
    return Exposure(Stretch.over(sample.without(_cloud(sample)[:, None]).pixels))


def _is_dull(low: float, high: float) -> bool:
    is_veiled = low >= MIN_VEILED_LOW and high <= MAX_VEILED_HIGH
    return MIN_DULL_RANGE <= high - low <= MAX_DULL_RANGE and (high <= MAX_DARK_HIGH or is_veiled)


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


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
