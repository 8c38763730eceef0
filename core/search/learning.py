"""Corrects a query's ranking by yes and no marks: Bayesian logistic regression on embeddings.

A tile's log odds are the query's, plus a learnt shift, a learnt multiple of the query's own, and
a linear function of its embedding. All the weights start at zero, so no marks change nothing.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .embeddings import Embeddings

SAMPLE = 2048  # So many tiles stand for a larger layer, where a sum or a covariance is wanted.
LEAST_CHANCE, MOST_CHANCE = 2e-4, 0.998  # What a stored chance of 0 or 1 is taken for.
COMMONEST = 0.3  # The largest share of a layer that a thing is expected in.
# The priors' standard deviations, in log odds, and the rest were chosen on the `tune` tiles.
EMBEDDING_SD, SHIFT_SD, SLOPE_SD, ELSEWHERE_SD = 2.8, 1.5, 0.1, 2.0
CALIBRATED_EMBEDDING_SD, CALIBRATED_SHIFT_SD = 1.7, 0.5  # Less is left to learn.
RANK_OFFSET = -0.8
RIDGE = 0.002  # Added to the embeddings' variances, so that noise is not magnified.
MISFIT_SD = 0.3  # In the log of a count, for all that the model leaves out.


class Prior(NamedTuple):
    """What the words say of each tile, before any mark."""

    log_odds: np.ndarray
    shift_sd: float  # How far all of them may be off together.
    is_calibrated: bool = False

    @classmethod
    def of_chances(cls, chances: np.ndarray, *, is_calibrated: bool = True) -> Prior:
        """Believe the chances of tags."""
        log_odds = _logit(chances.clip(LEAST_CHANCE, MOST_CHANCE))
        return cls(log_odds, CALIBRATED_SHIFT_SD if is_calibrated else SHIFT_SD, is_calibrated)

    @classmethod
    def of_ranking(cls, scores: np.ndarray) -> Prior:
        """Believe only the order of `scores`. The thing may be in one tile, or be common."""
        _, groups, sizes = np.unique(scores, return_inverse=True, return_counts=True)
        quantiles = ((sizes.cumsum() - sizes / 2) / len(scores))[groups]
        rarest, commonest = -math.log(max(len(scores), 10)), math.log(COMMONEST)
        shift_sd = max(SHIFT_SD, (commonest - rarest) / math.sqrt(12))
        return cls(_logit(quantiles) + (rarest + commonest) / 2 + RANK_OFFSET, shift_sd)


class Examples(NamedTuple):
    """Marked tiles: first those of the layer, and then those that lie elsewhere."""

    positions: np.ndarray
    elsewhere: np.ndarray  # (marks, dim) unit embeddings.
    is_yes: np.ndarray


class Estimate(NamedTuple):
    """A number of tiles, and its 90% interval."""

    tiles: int
    low: int
    high: int


class Learner:
    """The chance that each of a layer's tiles shows the thing."""

    def __init__(
        self, embeddings: Embeddings | np.ndarray, prior: Prior, examples: Examples
    ) -> None:
        """Learn from `examples`. `embeddings` is (tiles, dim), with unit rows or else zeros."""
        self.prior, self._embeddings = prior, embeddings
        sample = np.arange(0, len(prior.log_odds), len(prior.log_odds) // SAMPLE + 1)
        self._centre, self._projection = _whitening(embeddings[sample])
        self._projection *= CALIBRATED_EMBEDDING_SD if prior.is_calibrated else EMBEDDING_SD
        self._mean_odds = prior.log_odds.sum() / max(1, len(prior.log_odds))
        foreign, foreign_odds = self._foreign(examples.elsewhere, sample)
        weights, self._precision = _fit(
            np.concatenate([self._features(examples.positions), foreign]),
            np.concatenate([prior.log_odds[examples.positions], foreign_odds]),
            examples.is_yes,
        )
        shift, slope, _ = weights[:3] * (prior.shift_sd, SLOPE_SD, ELSEWHERE_SD)
        direction = self._projection @ weights[3:]
        log_odds = prior.log_odds + shift + slope * (prior.log_odds - self._mean_odds)
        log_odds += embeddings @ direction.astype(np.float32) - self._centre @ direction
        self.chances = _sigmoid(log_odds).astype(np.float32)

    def count(self, positions: np.ndarray) -> Estimate:
        """Estimate how many of some tiles show the thing."""
        chances = self.chances[positions].astype(float)
        expected, variances = chances.sum(), (chances * (1 - chances)).cumsum()
        if not expected:
            return Estimate(0, 0, 0)
        # The count's gradient in the weights, from tiles drawn in proportion to their part in it.
        drawn = variances.searchsorted((np.arange(SAMPLE) + 0.5) / SAMPLE * variances[-1])
        gradient = self._features(positions[drawn]).mean(0) * variances[-1] / expected
        log_sd = math.sqrt(gradient @ np.linalg.solve(self._precision, gradient) + MISFIT_SD**2)
        rng = np.random.default_rng(0)
        counts = rng.poisson(expected * np.exp(log_sd * rng.standard_normal(SAMPLE)))
        low, high = np.percentile(counts.clip(0, len(positions)), [5, 95])
        return Estimate(round(expected), math.floor(low), math.ceil(high))

    def _features(self, positions: np.ndarray) -> np.ndarray:
        """Return (tiles, 3 + dim) inputs, scaled so that each weight's prior is standard normal."""
        features = np.zeros((len(positions), 3 + len(self._centre)))
        features[:, 0] = self.prior.shift_sd
        features[:, 1] = SLOPE_SD * (self.prior.log_odds[positions] - self._mean_odds)
        features[:, 3:] = (self._embeddings[positions] - self._centre) @ self._projection
        return features

    def _foreign(self, embeddings: np.ndarray, sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the features of marks from elsewhere, and what the words would say of them.

        They have a shift of their own, since they do not tell how common the thing is here.
        """
        features = np.zeros((len(embeddings), 3 + len(self._centre)))
        if not len(embeddings):
            return features, np.empty(0)
        features[:, 2] = ELSEWHERE_SD
        features[:, 3:] = (embeddings - self._centre) @ self._projection
        here, odds = self._features(sample)[:, 3:], self.prior.log_odds[sample] - self._mean_odds
        weights = np.linalg.solve(here.T @ here + np.eye(len(self._centre)), here.T @ odds)
        return features, self._mean_odds + features[:, 3:] @ weights


def _whitening(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows' mean, and a matrix that evens out their variances halfway."""
    centre = rows.sum(0, dtype=float) / max(1, len(rows))
    variances, axes = np.linalg.eigh((rows - centre).T @ (rows - centre) / max(1, len(rows)))
    scales = (variances + RIDGE) ** -0.25
    return centre, axes * scales / math.sqrt(max(1, variances @ scales**2))


def _fit(
    features: np.ndarray, offsets: np.ndarray, is_yes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the most probable weights, and their precision matrix, by Newton's method."""

    def loss(weights: np.ndarray) -> float:
        log_odds = offsets + features @ weights
        return float(np.logaddexp(0, log_odds).sum() - is_yes @ log_odds + weights @ weights / 2)

    weights = np.zeros(features.shape[1])
    while True:
        chances = _sigmoid(offsets + features @ weights)
        precision = (features.T * chances * (1 - chances)) @ features + np.eye(len(weights))
        gradient = features.T @ (chances - is_yes) + weights
        step = np.linalg.solve(precision, gradient)
        if not gradient @ step > 1e-4:
            return weights, precision
        while loss(weights - step) > loss(weights) - gradient @ step / 4:
            step /= 2
        weights = weights - step


def _logit(chances: np.ndarray) -> np.ndarray:
    log_odds: np.ndarray = np.log(chances / (1 - chances), dtype=float)
    return log_odds


def _sigmoid(log_odds: np.ndarray) -> np.ndarray:
    chances: np.ndarray = (1 + np.tanh(log_odds / 2)) / 2
    return chances
