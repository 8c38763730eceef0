"""95% bootstrap intervals, from resampling the images with replacement."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

DRAWS, SEED = 1000, 0


class Score(NamedTuple):
    """A figure and its interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, value: float, draws: np.ndarray) -> Score:
        """Build a score from its value on the whole split and its values on the resamples."""
        return cls(
            *(round(float(number), 4) for number in (value, *np.percentile(draws, [2.5, 97.5])))
        )


def draws(images: int) -> np.ndarray:
    """Return (DRAWS, images) counts of how often each resample holds each image."""
    return np.random.default_rng(SEED).multinomial(images, np.full(images, 1 / images), DRAWS)


def mean_score(by_image: Sequence[float] | np.ndarray, whole: float | None = None) -> Score:
    """Return the mean and its interval, shifted to `whole` if the split's score is not the mean."""
    values = np.asarray(by_image, dtype=float)
    whole = values.mean() if whole is None else whole
    return Score.of(whole, draws(len(values)) @ values / len(values) + whole - values.mean())
