"""Ranks a layer's tiles against a query, by caption words and by meaning together."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .errors import QueryError
from .query_table import QueryTable
from .store import Store, read_settings
from .text import singular, words

WORD_WEIGHT = 0.2  # The rest of a score is meaning.
FULL_MEANING = 0.6  # The cosine at which a tile plainly shows what was asked for.
CUT = 0.45  # The lowest score of a real match.


@dataclass(frozen=True)
class Hit:
    """A tile that a query found."""

    fid: int
    tile_id: str
    score: float  # Near 0 for an unrelated tile, and near 1 for a plain match.
    caption: str


@dataclass(frozen=True)
class Results:
    """The hits, best first, and whatever the user should know about them."""

    hits: list[Hit]
    notices: list[str]


class TileIndex:
    """A tile layer's captions and embeddings, in memory."""

    def __init__(self, store: Store, find_table: Callable[[str], QueryTable | None]) -> None:
        """Read `store`. `find_table` gives the query table of an embedding space, if it can."""
        self._table = find_table(read_settings(store).get("embedding_space", ""))
        columns = store.read(["tile_id", "caption", "embedding"])
        kept = [i for i, caption in enumerate(columns["caption"]) if caption]
        self._fids, self._ids, self._captions, blobs = (
            [columns[name][i] for i in kept] for name in ("fid", "tile_id", "caption", "embedding")
        )
        # Many tiles share a caption, so words are matched once for each distinct one.
        distinct = {caption: i for i, caption in enumerate(dict.fromkeys(self._captions))}
        self._caption_of = np.array([distinct[caption] for caption in self._captions], dtype=int)
        self._caption_words = [set(map(singular, words(caption))) for caption in distinct]
        self._embeddings = _unit_rows(blobs)

    def __len__(self) -> int:
        return len(self._fids)

    def search(self, query: str, top: int | None = None) -> Results:
        """The tiles that really match, or the `top` best however poorly they do."""
        asked = list(dict.fromkeys(words(query)))
        if not asked:
            raise QueryError("The query has no word to look for. Name a thing, such as river.")
        stems = set(map(singular, asked))
        shares = np.array([len(stems & said) / len(stems) for said in self._caption_words])
        scores = shares[self._caption_of]
        meaning, notices = self._meaning(asked)
        if meaning is not None:
            matches = scores == 1  # A caption that says it all counts whatever the embedding says.
            scores = WORD_WEIGHT * scores + (1 - WORD_WEIGHT) * meaning
            matches |= scores >= CUT
        else:
            matches = scores >= CUT
        rows = np.arange(len(scores)) if top is not None else np.flatnonzero(matches)
        rows = rows[np.argsort(-scores[rows], kind="stable")[:top]]
        hits = [
            Hit(self._fids[i], self._ids[i], round(float(scores[i]), 4), self._captions[i])
            for i in rows
        ]
        return Results(hits, notices)

    def _meaning(self, asked: list[str]) -> tuple[np.ndarray | None, list[str]]:
        if self._table is None:
            return None, ["The model that made this layer is not here, so only caption words count."]
        vectors = {word: self._table.vector(word) for word in asked}
        known = [vector for vector in vectors.values() if vector is not None]
        unknown = [f'"{word}"' for word, vector in vectors.items() if vector is None]
        notices = [f"The model does not know {', '.join(unknown)}."] if unknown else []
        if not known or not self._embeddings.size:
            return None, notices
        query = np.sum(known, axis=0)
        return self._embeddings @ (query / np.linalg.norm(query)) / FULL_MEANING, notices


def _unit_rows(blobs: list[bytes | None]) -> np.ndarray:
    """Embeddings as unit vectors. A tile that the user drew has none, and gets zeros."""
    size = next((len(blob) for blob in blobs if blob), 0)
    packed = b"".join(blob if blob and len(blob) == size else bytes(size) for blob in blobs)
    rows = np.frombuffer(packed, dtype=np.int8).reshape(len(blobs), size).astype(np.float32)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-6)
    return rows
