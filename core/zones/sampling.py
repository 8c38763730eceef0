"""Draws tiles at random, and estimates a total from the analyst's answers for them.

The model's chances only sort the tiles into strata. So a poor model widens the interval, and
cannot bias the estimate.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

NO, YES, UNSURE, UNJUDGED = range(4)  # The answers for a tile.
STRATUM_EDGES = (0.1, 0.5)
STRATA = range(len(STRATUM_EDGES) + 1)
EVEN_SHARE = 0.25  # Of a sample, this much is split evenly among the strata.
TRUSTED_CHANCES = (0.05, 0.95)  # The rest is split as if no stratum were surer than this.
TAIL, SIMULATIONS = 0.025, 4000
# A tile in a frame. Within a stratum, tiles are drawn in the order of their waits.
FRAME = np.dtype([("key", "<u8"), ("size", "<f4"), ("wait", "<f4"), ("stratum", "u1")])


class Estimate(NamedTuple):
    """A figure, and its 95% interval."""

    value: float
    low: float
    high: float


def draw_frame(
    keys: np.ndarray, sizes: np.ndarray, chances: np.ndarray, random: np.random.RandomState
) -> np.ndarray:
    """Put all tiles in a random order, any start of which is a stratified sample.

    Within a stratum, a tile is drawn in proportion to its size. The strata take turns, mostly by
    Neyman's allocation.
    """
    frame, turns = np.empty(len(keys), FRAME), np.empty(len(keys))
    frame["key"], frame["size"] = keys, sizes / sizes.mean()
    frame["wait"] = random.standard_exponential(len(keys)) / frame["size"]
    frame["stratum"] = strata = np.digitize(chances, STRATUM_EDGES)
    totals = np.bincount(strata, sizes)
    rates = (np.bincount(strata, sizes * chances) / totals.clip(1e-300)).clip(*TRUSTED_CHANCES)
    spreads = totals * np.sqrt(rates * (1 - rates))
    shares = (1 - EVEN_SHARE) * spreads / spreads.sum() + EVEN_SHARE / np.count_nonzero(totals)
    for stratum, share in enumerate(shares):
        members = np.flatnonzero(strata == stratum)
        turns[members[np.argsort(frame["wait"][members])]] = (np.arange(len(members)) + 0.5) / share
    return frame[np.argsort(turns, kind="stable")]


class Sample:
    """The tiles of a frame that were judged with no gap in their order. No others count."""

    def __init__(self, frame: np.ndarray, scope: np.ndarray, answers: Mapping[int, int]) -> None:
        """Take the `answers`, by index in `frame`, for the tiles whose indexes are in `scope`."""
        gaps = (place for place, index in enumerate(scope) if index not in answers)
        self.judged, self.waiting = np.split(scope, [next(gaps, len(scope))])
        self._strata, self._answers = frame["stratum"], np.full(len(frame), UNJUDGED)
        self._answers[self.judged] = [answers[index] for index in self.judged.tolist()]
        waits, strata = frame["wait"][self.waiting], self._strata[self.waiting]
        next_waits = np.array([waits[strata == each].min(initial=np.inf) for each in STRATA])
        self._sizes = frame["size"].astype(float)
        # For how many like it a judged tile stands: the odds against its having been drawn.
        self._odds = 1 / np.expm1((self._sizes * next_waits[self._strata]).clip(1e-12, 100))

    def count(self, indexes: np.ndarray) -> int:
        """Count the judged tiles among some of the frame's."""
        return int(np.count_nonzero(self._answers[indexes] != UNJUDGED))

    def total(self, indexes: np.ndarray, weights: np.ndarray) -> Estimate:
        """Estimate the sum of `weights` over those tiles at `indexes` whose answer would be yes."""
        strata = [
            self._stratum(indexes[own], weights[own])
            for each in STRATA
            if (own := (self._strata[indexes] == each) & (weights > 0)).any()
        ]
        value = sum(each.known[YES] + each.unknown * self._rate(each) for each in strata)
        low = max(0.0, weights.sum() - _upper_limit(strata, NO))
        return Estimate(float(value), min(low, value), max(_upper_limit(strata, YES), value))

    def _stratum(self, indexes: np.ndarray, weights: np.ndarray) -> _Stratum:
        answers, stood_for = self._answers[indexes], weights * self._odds[indexes]
        left = answers == UNJUDGED
        known = np.bincount(answers, weights, UNJUDGED + 1)
        return _Stratum(
            number=int(self._strata[indexes[0]]),
            known=known,
            stood_for=[stood_for[answers == answer] for answer in (NO, YES, UNSURE)],
            next_stands_for=weights[left] @ stood_for[left] / (known[UNJUDGED] or 1),
            tiles_left=max(
                1, int(known[UNJUDGED] ** 2 / (weights[left] @ weights[left] or 1) + 1e-6)
            ),
        )

    def _rate(self, stratum: _Stratum) -> float:
        """Return its share of yes. With no answer in it, the whole sample's stratum serves."""
        alike = self.judged[self._strata[self.judged] == stratum.number]
        pooled = np.bincount(self._answers[alike], self._sizes[alike] * self._odds[alike], 2)[:2]
        for no, yes in ([part.sum() for part in stratum.stood_for[:2]], pooled):
            if no + yes:
                return float(yes / (no + yes))
        return float(np.mean((0, *STRATUM_EDGES, 1)[stratum.number :][:2]))


class _Stratum(NamedTuple):
    """One stratum's part of a total."""

    number: int
    known: np.ndarray  # The weight of the tiles with each answer, `UNJUDGED` too.
    stood_for: list[np.ndarray]  # For each answer, the weight that each such tile stands for.
    next_stands_for: float  # The same, as expected of a tile that is yet to be drawn.
    tiles_left: int  # Kish's effective number of those.

    @property
    def unknown(self) -> float:
        return float(self.known[UNSURE] + self.known[UNJUDGED])


def _upper_limit(strata: list[_Stratum], answer: int) -> float:
    """Return the most weight that may have `answer`. A tile that could not be told may have it.

    For one stratum of equal tiles this is the exact hypergeometric limit, which supposes that the
    next tile drawn has `answer`. Of several, that tile is put in the one where it matters most.
    """
    random = np.random.RandomState(0)
    totals, gains = np.zeros(SIMULATIONS), [np.zeros(SIMULATIONS)]
    for stratum in strata:
        totals += stratum.known[answer] + stratum.known[UNSURE]
        left, tiles = stratum.known[UNJUDGED], stratum.tiles_left
        if not (left and len(stratum.stood_for[YES - answer])):
            totals += left
            continue
        same = _resampled(np.r_[stratum.stood_for[answer], stratum.stood_for[UNSURE]], random)
        other = _resampled(stratum.stood_for[YES - answer], random)
        extra = stratum.next_stands_for * random.standard_exponential(SIMULATIONS)
        found = random.binomial(tiles, same / (same + other))
        totals += left * found / tiles
        gains.append(left * random.binomial(tiles - found, extra / (extra + same + other)) / tiles)
    return float(np.sort(totals + gains)[:, -round(TAIL * SIMULATIONS)].max())


def _resampled(weights: np.ndarray, random: np.random.RandomState) -> np.ndarray:
    """Return sums of `weights` under the Bayesian bootstrap, by the gamma of the same variance."""
    if not len(weights):
        return np.zeros(SIMULATIONS)
    scale = weights @ weights / weights.sum()
    return random.gamma(weights.sum() / scale, scale, SIMULATIONS)
