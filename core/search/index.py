"""Scores one layer's tiles, by caption words and by meaning together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from ..layer.reviews import Verdict
from ..layer.store import UNFAMILIAR, Store
from ..layer.tiles import Tiles
from ..text import singular, stems, words
from .query import Clause
from .query_table import QueryTable

WORD_WEIGHT = 0.2  # The rest of a score is meaning.
FULL_MEANING = 0.5  # The cosine at which a tile plainly shows what was asked for.
CUT = 0.5  # The lowest score of a real match.
NO_MATCH = -np.inf  # The score of a tile that must not be returned at all.


class TileIndex:
    """A tile layer, arranged for search."""

    def __init__(self, store: Store, find_table: Callable[[str], QueryTable | None]) -> None:
        """Read `store`. `find_table` gives the query table of an embedding space, if it can."""
        self.tiles = Tiles(store)
        self.space = self.tiles.settings.get("embedding_space", "")
        self.table = find_table(self.space)
        columns = self.tiles.columns
        self.embeddings = _unit_rows(columns["embedding"])
        self.captioned = np.array([bool(caption) for caption in columns["caption"]], dtype=bool)
        self._unfamiliar = np.array([theme == UNFAMILIAR for theme in columns["theme"]], dtype=bool)
        # Many tiles share a caption, so words are matched once for each distinct one.
        self._numbers: dict[str, int] = {}
        self._stems: list[str] = []
        self._said_in: dict[str, list[int]] = defaultdict(list)
        self.caption_words: set[str] = set()
        self._caption_of = np.array([self._number(text) for text in columns["caption"]], dtype=int)
        # A corrected tile means what the analyst wrote, whatever the model saw in it.
        self._corrected: dict[int, np.ndarray | None] = {}
        for row, (text, original) in enumerate(zip(columns["caption"], columns["model_caption"])):
            if text and text != original:
                self._corrected[row] = self._direction(words(text))

    def revise(self, row: int, verdict: Verdict) -> None:
        """Take in a review that has been written to the layer."""
        for field, value in verdict.items():
            self.tiles.columns[field][row] = value
        text = verdict["caption"]
        self.captioned[row], self._caption_of[row] = bool(text), self._number(text)
        self._corrected.pop(row, None)
        if text and text != self.tiles.columns["model_caption"][row]:
            self._corrected[row] = self._direction(words(text))

    def knows(self, word: str) -> bool:
        """Whether the model has a meaning for `word`, or some caption uses it."""
        return singular(word) in self._said_in or self._direction([word]) is not None

    def score(self, clause: Clause) -> np.ndarray:
        """Each tile's score: near 0 if it is unrelated, and near 1 if it plainly matches."""
        scores = said = self._share_said(clause)
        if (direction := self._direction(clause.words)) is not None and self.embeddings.size:
            meaning = self.embeddings @ direction / FULL_MEANING
            meaning[self._unfamiliar] = 0
            for row, written in self._corrected.items():
                by_text = 0 if written is None else written @ direction
                meaning[row] = max(said[row], by_text)
            scores = WORD_WEIGHT * said + (1 - WORD_WEIGHT) * meaning
        for phrase in clause.phrases:
            has_it = np.array([f" {phrase} " in text for text in self._stems], dtype=bool)
            scores = np.where(has_it[self._caption_of], np.maximum(scores, CUT), NO_MATCH)
        return scores

    def says(self, clause: Clause) -> np.ndarray:
        """Which tiles' captions hold all of the clause's words."""
        return self._share_said(clause) == 1

    def _share_said(self, clause: Clause) -> np.ndarray:
        asked = set(map(singular, clause.words))
        counts = np.zeros(len(self._stems), dtype=np.float32)
        for stem in asked:
            counts[self._said_in.get(stem, [])] += 1
        return (counts / len(asked))[self._caption_of]

    def _direction(self, text: Iterable[str]) -> np.ndarray | None:
        vectors = map(self.table.vector, text) if self.table else ()
        if not (rows := [row for row in vectors if row is not None]):
            return None
        total = np.sum(rows, axis=0)
        return total / np.linalg.norm(total)

    def _number(self, caption: str | None) -> int:
        caption = caption or ""
        if caption not in self._numbers:
            self._numbers[caption] = len(self._stems)
            self._stems.append(f" {stems(caption)} ")
            self.caption_words.update(words(caption))
            for stem in set(map(singular, words(caption))):
                self._said_in[stem].append(self._numbers[caption])
        return self._numbers[caption]


def _unit_rows(blobs: list[bytes | None]) -> np.ndarray:
    """Embeddings as unit vectors. A tile that the user drew has none, and gets zeros."""
    size = next((len(blob) for blob in blobs if blob), 0)
    packed = b"".join(blob if blob and len(blob) == size else bytes(size) for blob in blobs)
    rows = np.frombuffer(packed, dtype=np.int8).reshape(len(blobs), size).astype(np.float32)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(1e-6)[:, None]
    return rows
