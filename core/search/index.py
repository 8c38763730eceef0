"""Scores one layer's tiles for a query, by caption words and by meaning together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from ..text import singular, stems, words
from .query import Clause, Query
from .query_table import QueryTable

WORD_WEIGHT = 0.2  # The share of a score that comes from caption words. The rest is meaning.
FULL_MEANING = 0.5  # The cosine at which a tile plainly shows what was asked for.
CUT = 0.5  # The lowest score of a real match.
NO_MATCH = -np.inf  # The score of a tile that must not be returned at all.


class SearchIndex:
    """A layer's captions and embeddings, arranged for search. Each array has a row per tile."""

    def __init__(
        self,
        *,
        captions: Sequence[str | None],
        model_captions: Sequence[str | None],
        embeddings: Sequence[bytes | None],
        unfamiliar: Sequence[bool],
        table: QueryTable | None,
    ) -> None:
        """Index the tiles. Without the model's query `table`, only caption words count."""
        self.table = table
        self.embeddings = _unit_rows(embeddings)
        self.has_caption = np.array([bool(caption) for caption in captions], dtype=bool)
        self.caption_words: set[str] = set()
        self._unfamiliar = np.array(unfamiliar, dtype=bool)
        # Many tiles share a caption, so each distinct one gets an id, and is matched once.
        self._caption_ids: dict[str, int] = {}
        self._stemmed_captions: list[str] = []
        self._captions_with_stem: dict[str, list[int]] = defaultdict(list)
        self._tile_caption_ids = np.array([*map(self._caption_id, captions)], dtype=int)
        # A corrected tile means what the analyst wrote, whatever the model saw in it.
        self._corrected_meanings = {
            position: self._meaning(words(caption))
            for position, (caption, model_caption) in enumerate(zip(captions, model_captions))
            if caption and caption != model_caption
        }

    def set_caption(self, position: int, caption: str | None, model_caption: str | None) -> None:
        """Take in a tile's new caption."""
        self.has_caption[position] = bool(caption)
        self._tile_caption_ids[position] = self._caption_id(caption)
        self._corrected_meanings.pop(position, None)
        if caption and caption != model_caption:
            self._corrected_meanings[position] = self._meaning(words(caption))

    def knows(self, word: str) -> bool:
        """Tell whether the model has a meaning for `word`, or some caption uses it."""
        return singular(word) in self._captions_with_stem or self._meaning([word]) is not None

    def score(self, query: Query) -> np.ndarray:
        """Score each tile: near 0 if unrelated, near 1 if it plainly matches, or `NO_MATCH`."""
        wanted = [self._score(reading) for clause in query.wanted for reading in clause.readings()]
        scores: np.ndarray = np.max(wanted, axis=0) if wanted else np.ones(len(self.has_caption))
        for reading in (reading for clause in query.unwanted for reading in clause.readings()):
            against = self._score(reading)
            if reading.phrases:
                scores[against > NO_MATCH] = NO_MATCH
            else:
                scores[(against >= CUT) | (self._share_in_caption(reading) == 1)] = NO_MATCH
        return scores

    def _score(self, clause: Clause) -> np.ndarray:
        scores = by_words = self._share_in_caption(clause)
        if (wanted := self._meaning(clause.words)) is not None and self.embeddings.size:
            by_meaning = self.embeddings @ wanted / FULL_MEANING
            by_meaning[self._unfamiliar] = 0
            for position, written in self._corrected_meanings.items():
                by_text = 0 if written is None else written @ wanted
                by_meaning[position] = max(by_words[position], by_text)
            scores = WORD_WEIGHT * by_words + (1 - WORD_WEIGHT) * by_meaning
        for phrase in clause.phrases:
            holds = np.array([f" {phrase} " in text for text in self._stemmed_captions], dtype=bool)
            scores = np.where(holds[self._tile_caption_ids], np.maximum(scores, CUT), NO_MATCH)
        return scores

    def _share_in_caption(self, clause: Clause) -> np.ndarray:
        """Return for each tile the share of the clause's words that its caption holds."""
        asked = set(map(singular, clause.words))
        counts = np.zeros(len(self._stemmed_captions), dtype=np.float32)
        for stem in asked:
            counts[self._captions_with_stem.get(stem, [])] += 1
        shares: np.ndarray = (counts / len(asked))[self._tile_caption_ids]
        return shares

    def _meaning(self, text: Iterable[str]) -> np.ndarray | None:
        """Return the unit sum of the words' vectors, or None if the model knows none of them."""
        vectors = map(self.table.vector, text) if self.table else ()
        if not (known := [vector for vector in vectors if vector is not None]):
            return None
        total: np.ndarray = np.sum(known, axis=0)
        total /= np.linalg.norm(total)
        return total

    def _caption_id(self, caption: str | None) -> int:
        caption = caption or ""
        if caption not in self._caption_ids:
            self._caption_ids[caption] = len(self._stemmed_captions)
            self._stemmed_captions.append(f" {stems(caption)} ")
            self.caption_words.update(words(caption))
            for stem in set(map(singular, words(caption))):
                self._captions_with_stem[stem].append(self._caption_ids[caption])
        return self._caption_ids[caption]


def _unit_rows(blobs: Sequence[bytes | None]) -> np.ndarray:
    """Unpack int8 embeddings as unit vectors. A tile that the user drew has none: it gets zeros."""
    size = next((len(blob) for blob in blobs if blob), 0)
    packed = b"".join(blob if blob and len(blob) == size else bytes(size) for blob in blobs)
    rows = np.frombuffer(packed, dtype=np.int8).reshape(len(blobs), size).astype(np.float32)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(1e-6)[:, None]
    return rows
