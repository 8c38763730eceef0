"""Random fields that look natural, for generated images."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from ..data.examples import IMAGE_PX

SHAPE = IMAGE_PX, IMAGE_PX


def fractal(rng: Generator, smoothness: float) -> np.ndarray:
    """Return a field from 0 to 1 whose amplitude falls as frequency to the power `smoothness`."""
    frequency = np.hypot(np.fft.fftfreq(IMAGE_PX)[:, None], np.fft.rfftfreq(IMAGE_PX))
    spectrum = np.fft.rfft2(rng.normal(size=SHAPE)) * (frequency + 0.002) ** -smoothness
    return unit(np.fft.irfft2(spectrum, SHAPE))


def unit(values: np.ndarray) -> np.ndarray:
    """Stretch to run from 0 to 1."""
    return (values - values.min()) / np.ptp(values)
