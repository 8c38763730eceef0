"""95% intervals, from drawing the images again with replacement."""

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
        """From the figure on the whole split, and on each draw."""
        return cls(*(round(float(it), 4) for it in (value, *np.percentile(draws, [2.5, 97.5]))))


def draws(images: int) -> np.ndarray:
    """(DRAWS, images): how often each draw holds each image."""
    return np.random.default_rng(SEED).multinomial(images, np.full(images, 1 / images), DRAWS)


def mean_score(by_image: Sequence[float] | np.ndarray, whole: float | None = None) -> Score:
    """The mean. Where the `whole` split's figure is not that mean, the interval moves with it."""
    values = np.asarray(by_image, dtype=float)
    whole = values.mean() if whole is None else whole
    return Score.of(whole, draws(len(values)) @ values / len(values) + whole - values.mean())
