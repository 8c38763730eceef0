"""CIDEr-D with fixed word weights, for training. pycocoevalcap weighs anew at every call."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache

ORDERS, SIGMA = range(1, 5), 6.0
Sentence = tuple[Hashable, ...]


class Cider:
    """Scores any caption against the references of one of a fixed list of images."""

    def __init__(self, references: Sequence[Sequence[Sentence]]) -> None:
        self._references = [Counter(texts) for texts in references]
        self._images_with = Counter(
            gram
            for texts in self._references
            for gram in {gram for text in texts for n in ORDERS for gram in _grams(text, n)}
        )
        self._reference_vectors = cache(self._vectors)

    def __call__(self, image: int, caption: Sentence) -> float:
        """The score, from 0 to 10."""
        ours, total = self._vectors(caption), 0.0
        for reference, repeats in self._references[image].items():
            overlap = sum(
                sum(min(own[gram], other[gram]) * other[gram] for gram in own.keys() & other.keys())
                / (own_norm * other_norm)
                for (own, own_norm), (other, other_norm) in zip(
                    ours, self._reference_vectors(reference)
                )
            )
            gap = len(caption) - len(reference)
            total += repeats * overlap * math.exp(-(gap**2) / (2 * SIGMA**2))
        return 10 * total / len(ORDERS) / max(1, self._references[image].total())

    def _vectors(self, text: Sentence) -> list[tuple[dict[Sentence, float], float]]:
        """For each order: the TF-IDF of each n-gram, and their norm."""
        images = len(self._references)
        vectors = [
            {
                gram: count * math.log(images / max(1, self._images_with[gram]))
                for gram, count in Counter(_grams(text, n)).items()
            }
            for n in ORDERS
        ]
        return [(vector, math.hypot(*vector.values()) or 1.0) for vector in vectors]


def _grams(text: Sentence, n: int) -> list[Sentence]:
    return [text[start : start + n] for start in range(len(text) - n + 1)]
