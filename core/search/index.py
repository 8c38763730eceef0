"""Scores one layer's tiles for a query, by its tags, by caption words and by meaning."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from ..text import STOP_WORDS, singular, stems, tokens, words
from .chances import TagChances, byte_rows
from .query import Clause, Query
from .query_table import QueryTable

WORD_WEIGHT = 0.2  # The share of a score that comes from caption words. The rest is meaning.
CUT = 0.5  # The lowest score of a real match.
NO_MATCH = -np.inf  # The score of a tile that must not be returned at all.
# Beside a tag these ask for nothing more: "houses near some water" is houses and water.
_FILLERS = STOP_WORDS | {"along", "among", "around", "beside", "between", "near", "next", "some"}


class SearchIndex:
    """A layer's tags, captions and embeddings, arranged for search. Arrays have a row per tile."""

    def __init__(
        self,
        *,
        captions: Sequence[str | None],
        model_captions: Sequence[str | None],
        embeddings: Sequence[bytes | None],
        unfamiliar: Sequence[bool],
        chances: TagChances,
        table: QueryTable | None,
    ) -> None:
        """Index the tiles. Without the model's query `table`, meaning does not count."""
        self.table, self.tag_set, self._chances = table, chances.tag_set, chances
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
            position: self._meaning(tokens(caption))
            for position, (caption, model_caption) in enumerate(zip(captions, model_captions))
            if caption and caption != model_caption
        }

    def set_caption(self, position: int, caption: str | None, model_caption: str | None) -> None:
        """Take in a tile's new caption."""
        self.has_caption[position] = bool(caption)
        self._tile_caption_ids[position] = self._caption_id(caption)
        self._corrected_meanings.pop(position, None)
        if caption and caption != model_caption:
            self._corrected_meanings[position] = self._meaning(tokens(caption))

    def unknown_words(self, query: Query) -> set[str]:
        """Return the query's words that name no tag, have no meaning and are in no caption."""
        unknown = set()
        for clause in query.wanted + query.unwanted:
            for phrase in self._phrases(self._split(clause)[1]):
                if self._meaning(phrase) is None and phrase[0] not in STOP_WORDS:
                    unknown.add(phrase[0])
        return {word for word in unknown if singular(word) not in self._captions_with_stem}

    def score(self, query: Query) -> np.ndarray:
        """Score each tile: near 0 if unrelated, near 1 if it plainly matches, or `NO_MATCH`."""
        wanted = [self._score_wanted(clause) for clause in query.wanted]
        scores: np.ndarray = np.max(wanted, axis=0) if wanted else np.ones(len(self.has_caption))
        for clause in query.unwanted:
            self._exclude(clause, scores)
        return scores

    def _score_wanted(self, clause: Clause) -> np.ndarray:
        scores = self._score(clause)
        if clause.phrases:
            return np.where(self._holds(clause.phrases), np.maximum(scores, CUT), NO_MATCH)
        return scores

    def _exclude(self, clause: Clause, scores: np.ndarray) -> None:
        """Take from `scores` the tiles that show `clause`. A tag's chance lowers the rest too."""
        tags, others = self._split(clause)
        if clause.phrases:
            scores[self._holds(clause.phrases)] = NO_MATCH
        if tags and not others:
            chances = self._chances.of_all(tags)
            scores[chances >= CUT] = NO_MATCH
            np.multiply(scores, 1 - chances, out=scores, where=scores > 0)
        elif not clause.phrases:
            said = self._share_in_caption(clause.words) == 1
            scores[said | (self._score(clause) >= CUT)] = NO_MATCH

    def _score(self, clause: Clause) -> np.ndarray:
        """Return the chance of the clause's tags or the score of its words, whichever is lower."""
        tags, others = self._split(clause)
        if not tags:
            return self._score_text(clause.words, clause.tokens)
        chances = self._chances.of_all(tags)
        if not others:
            return chances
        # A word such as "large" means little alone, so the meaning is that of the whole clause.
        scores: np.ndarray = np.minimum(chances, self._score_text(others, clause.tokens))
        return scores

    def _split(self, clause: Clause) -> tuple[list[int], list[str]]:
        """Return the tags that a clause names, and its other words."""
        tags, others = self.tag_set.split_query(clause.tokens)
        left_over = set(others) - _FILLERS
        for phrase in self._phrases(clause.tokens):
            if len(phrase) > 1 and left_over & set(phrase):  # A "water tower" asks for no water.
                inner = self.tag_set.split_query(phrase)[0]
                tags = [tag for tag in tags if tag not in inner]
                others = [word for word in clause.tokens if word in others or word in phrase]
        return tags, [word for word in others if word not in _FILLERS] if tags else [*clause.tokens]

    def _score_text(self, asked: Collection[str], text: Sequence[str]) -> np.ndarray:
        """Score by the `asked` words in the caption, and by the meaning of `text`."""
        by_words = self._share_in_caption(asked)
        wanted = self._meaning(text)
        if not self.table or wanted is None or len(wanted) != self.embeddings.shape[1]:
            return by_words
        by_meaning = self.embeddings @ wanted / self.table.cosines.full_meaning
        by_meaning[self._unfamiliar] = 0
        for position, written in self._corrected_meanings.items():
            by_text = 0 if written is None else written @ wanted
            by_meaning[position] = max(by_words[position], by_text)
        scores: np.ndarray = WORD_WEIGHT * by_words + (1 - WORD_WEIGHT) * by_meaning
        return scores

    def _holds(self, phrases: Collection[str]) -> np.ndarray:
        """Flag the tiles whose caption holds all the `phrases`."""
        texts = self._stemmed_captions
        holds = [all(f" {phrase} " in text for phrase in phrases) for text in texts]
        flags: np.ndarray = np.array(holds, dtype=bool)[self._tile_caption_ids]
        return flags

    def _share_in_caption(self, asked: Collection[str]) -> np.ndarray:
        """Return for each tile the share of the `asked` words that its caption holds."""
        asked_stems = set(map(singular, asked))
        counts = np.zeros(len(self._stemmed_captions), dtype=np.float32)
        for stem in asked_stems:
            counts[self._captions_with_stem.get(stem, [])] += 1
        shares: np.ndarray = (counts / len(asked_stems))[self._tile_caption_ids]
        return shares

    def _meaning(self, text: Sequence[str]) -> np.ndarray | None:
        return self.table.meaning(text) if self.table else None

    def _phrases(self, text: Sequence[str]) -> list[list[str]]:
        return list(self.table.phrases(text)) if self.table else [[word] for word in text]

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
    """Unpack int8 embeddings as unit vectors. One that is missing or damaged gives zeros."""
    sizes = Counter(map(len, filter(None, blobs)))
    size = max(sizes, key=lambda size: (sizes[size], size), default=0)
    rows = byte_rows(blobs, size).view(np.int8).astype(np.float32)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(1e-6)[:, None]
    return rows
