"""Scores tiles by how much they look like some examples."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..tags import EVEN_CHANCE
from .conditions import Condition, Reason, Scores, closeness_of
from .index import SearchIndex
from .query_table import Cosines

COUNTER_WEIGHT = 0.4  # How far counter-examples push the search away from themselves.


@dataclass(frozen=True, eq=False)
class LooksLike(Condition):
    """The tile is near one of the (count, dim) unit vectors `like`, and less so to any `unlike`."""

    like: np.ndarray  # Empty for a layer that cannot be compared with the examples.
    unlike: np.ndarray

    is_chance = False

    def score(self, index: SearchIndex) -> Scores:
        """Score an example itself 1, and a tile with nothing in common 0."""
        if not len(self.like):
            nothing = np.zeros(len(index), dtype=np.float32)
            return Scores(nothing, nothing, nothing > 0)
        cosines, allowed = _nearest(index, self.like), np.ones(len(index), dtype=bool)
        if len(self.unlike):
            against = _nearest(index, self.unlike)
            allowed = against < cosines
            cosines -= COUNTER_WEIGHT * (against - (self.like @ self.unlike.T).max()).clip(0)
        unrelated = (index.table.cosines if index.table else Cosines()).unrelated
        return Scores((cosines - unrelated) / (1 - unrelated), closeness_of(cosines), allowed)

    def explain(self, index: SearchIndex, position: int) -> Reason:
        """Say that the examples count."""
        return Reason(EVEN_CHANCE, "ranked by its likeness")

    def __str__(self) -> str:
        return f"like the example{'s' * (len(self.like) > 1)}"


def _nearest(index: SearchIndex, examples: np.ndarray) -> np.ndarray:
    cosines = np.full(len(index), -1, dtype=np.float32)
    for example in examples:
        np.maximum(cosines, index.embeddings @ example, out=cosines)
    return cosines
