"""CIDEr-D with fixed n-gram weights, for training. pycocoevalcap refits them at every call."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cache

import torch
from torch import Tensor

ORDERS, SIGMA = range(1, 5), 6.0
CHUNK = 128  # Captions that are scored against all images at once.
Sentence = tuple[Hashable, ...]


class Cider:
    """Scores any caption against the references of one of a fixed list of images."""

    def __init__(self, references: Sequence[Sequence[Sentence]]) -> None:
        self._references = [Counter(texts) for texts in references]
        self._document_frequency = Counter(
            gram
            for texts in self._references
            for gram in {gram for text in texts for n in ORDERS for gram in _ngrams(text, n)}
        )
        self._reference_vectors = cache(self._vectors)

    def __call__(self, image: int, caption: Sentence) -> float:
        """Score a caption against one image's references, from 0 to 10."""
        candidate, total = self._vectors(caption), 0.0
        for reference, repeats in self._references[image].items():
            overlap = sum(
                sum(min(own[gram], other[gram]) * other[gram] for gram in own.keys() & other.keys())
                / (own_norm * other_norm)
                for (own, own_norm), (other, other_norm) in zip(
                    candidate, self._reference_vectors(reference)
                )
            )
            gap = len(caption) - len(reference)
            total += repeats * overlap * math.exp(-(gap**2) / (2 * SIGMA**2))
        return 10 * total / len(ORDERS) / max(1, self._references[image].total())

    def against_all(self, captions: Sequence[Sentence]) -> Iterator[Tensor]:
        """Score every caption against every image, and yield (images, CHUNK) tables."""
        texts = list(dict.fromkeys(text for texts in self._references for text in texts))
        columns: dict[tuple[Sentence, int], int] = {}
        reference_terms, candidate = (
            self._terms(texts, columns, True),
            self._terms(captions, columns, False),
        )
        numbers, lengths = {text: n for n, text in enumerate(texts)}, _lengths(texts)[:, None]
        shares = [
            {numbers[text]: repeats / counts.total() for text, repeats in counts.items()}
            for counts in self._references
        ]
        means, references = _sparse(shares, len(texts)), _sparse(reference_terms, len(columns))
        for start in range(0, len(captions), CHUNK):
            chunk = slice(start, start + CHUNK)
            overlaps = references @ _sparse(candidate[chunk], len(columns)).t().to_dense()
            gaps = lengths - _lengths(captions[chunk])
            yield means @ (overlaps * (-(gaps**2) / (2 * SIGMA**2)).exp()) * 10 / len(ORDERS)

    def _terms(
        self, texts: Sequence[Sentence], columns: dict[tuple[Sentence, int], int], reference: bool
    ) -> list[dict[int, float]]:
        """Build sparse rows with a column for each repeat of an n-gram, so products clip counts."""
        return [
            {
                columns.setdefault((gram, repeat), len(columns)): (
                    vector[gram] / norm / (1 if reference else count)
                )
                for n, (vector, norm) in zip(ORDERS, self._reference_vectors(text))
                for gram, count in Counter(_ngrams(text, n)).items()
                for repeat in range(count)
            }
            for text in texts
        ]

    def _vectors(self, text: Sentence) -> list[tuple[dict[Sentence, float], float]]:
        """Return, for each n-gram order, the TF-IDF of each n-gram and their norm."""
        images = len(self._references)
        vectors = [
            {
                gram: count * math.log(images / max(1, self._document_frequency[gram]))
                for gram, count in Counter(_ngrams(text, n)).items()
            }
            for n in ORDERS
        ]
        return [(vector, math.hypot(*vector.values()) or 1.0) for vector in vectors]


def _sparse(rows: Sequence[dict[int, float]], width: int) -> Tensor:
    positions = [(number, column) for number, row in enumerate(rows) for column in row]
    values = [value for row in rows for value in row.values()]
    indices, size = torch.tensor(positions).t(), (len(rows), width)
    return torch.sparse_coo_tensor(indices, values, size, check_invariants=True).coalesce()


def _lengths(texts: Sequence[Sentence]) -> Tensor:
    return torch.tensor([len(text) for text in texts])


def _ngrams(text: Sentence, n: int) -> list[Sentence]:
    return [text[start : start + n] for start in range(len(text) - n + 1)]
