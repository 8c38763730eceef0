"""Scores tiles by how much they look like some examples."""

from __future__ import annotations

import numpy as np

from .index import NO_MATCH

COUNTER_WEIGHT = 0.4  # How far counter-examples push the search away from themselves.


def score_likeness(
    embeddings: np.ndarray, like: np.ndarray, unlike: np.ndarray, unrelated: float
) -> np.ndarray:
    """Score each of the (tiles, dim) unit `embeddings` by its nearest example in `like`.

    The cosine `unrelated` scores 0. A tile that is nearer to a counter-example in `unlike`
    gets `NO_MATCH`.
    """
    cosines = (embeddings @ like.T).max(1)
    if len(unlike):
        against = (embeddings @ unlike.T).max(1)
        penalty = COUNTER_WEIGHT * (against - (like @ unlike.T).max()).clip(0)
        cosines = np.where(against < cosines, cosines - penalty, NO_MATCH)
    scores: np.ndarray = (cosines - unrelated) / (1 - unrelated)
    return scores
