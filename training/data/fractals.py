"""Random fields that look natural, for generated images."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from .examples import IMAGE_PX

SHAPE = IMAGE_PX, IMAGE_PX


def fractal(rng: Generator, smoothness: float) -> np.ndarray:
    """Return a field from 0 to 1 whose amplitude falls as frequency to the power `smoothness`."""
    frequency = np.hypot(*_frequencies())
    return unit(_filtered_noise(rng, (frequency + 0.002) ** -smoothness))


def ripples(rng: Generator, wavelength_px: float, crest: float) -> np.ndarray:
    """Return waves of mean 0 and deviation 1, whose crests are `crest` times as long as wide."""
    (down, across), wind = _frequencies(), rng.uniform(0, np.pi)
    along = down * np.cos(wind) + across * np.sin(wind)
    aside = across * np.cos(wind) - down * np.sin(wind)
    pitch = np.hypot(along, crest * aside) * wavelength_px
    waves = _filtered_noise(rng, pitch * np.exp(-pitch))
    return waves / waves.std()


def unit(values: np.ndarray) -> np.ndarray:
    """Stretch to run from 0 to 1."""
    return (values - values.min()) / np.ptp(values)


def _frequencies() -> tuple[np.ndarray, np.ndarray]:
    return np.fft.fftfreq(IMAGE_PX)[:, None], np.fft.rfftfreq(IMAGE_PX)


def _filtered_noise(rng: Generator, gains: np.ndarray) -> np.ndarray:
    return np.fft.irfft2(np.fft.rfft2(rng.normal(size=SHAPE)) * gains, SHAPE)
