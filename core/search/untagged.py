"""Reads a query's words in a layer whose model has no tags, where meaning alone can match."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..tags import EVEN_CHANCE
from ..text import tokens, words
from .captions import phrase_pattern
from .conditions import AnyOf, Condition, Reason, Scores
from .glossary import Role
from .index import SearchIndex
from .translation import Token

WORD_WEIGHT = 0.2  # The share of a score that comes from caption words. The rest is meaning.
# Format 1's models say "residential", and their query tables set it apart from "houses".
_FORMAT_1_SAYS = dict.fromkeys(["house", "houses", "homes", "housing"], "residential")


@dataclass(frozen=True)
class Resembles(Condition):
    """The caption holds the words, or the tile is near them in meaning."""

    english: str
    quoted: bool = False

    is_chance = False

    def score(self, index: SearchIndex) -> Scores:
        """Score near 0 if unrelated, and near 1 if it plainly matches."""
        asked = dict.fromkeys(map(phrase_pattern, words(self.english) or [self.english]))
        share = np.zeros(len(index), dtype=np.float32)
        for pattern in asked:
            share += index.holding([pattern])
        share /= len(asked)
        scores = (share == 1).astype(np.float32)
        if index.table and (cosines := index.cosines(tokens(self.english))) is not None:
            meaning = np.where(index.chances.untrusted, 0, cosines)
            meaning = np.where(
                index.captions.corrected,
                np.maximum(share, meaning),
                meaning / index.table.cosines.full_meaning,
            )
            scores = WORD_WEIGHT * share + (1 - WORD_WEIGHT) * meaning
            scores = np.where(share == 1, scores.clip(EVEN_CHANCE), scores)
        allowed = index.holding([phrase_pattern(self.english)]) if self.quoted else share >= 0
        return Scores(scores, scores, allowed)

    def explain(self, index: SearchIndex, position: int) -> Reason:
        """Say whether the caption has the words."""
        patterns = map(phrase_pattern, words(self.english))
        if all(index.captions.holds([pattern], position) for pattern in patterns):
            return Reason(1, f"caption says {self}")
        return Reason(EVEN_CHANCE, f"ranked by the meaning of {self}")

    def __str__(self) -> str:
        return f'"{self.english}"'


def read_untagged(index: SearchIndex, adjacent: Sequence[Token], *, format_1: bool) -> Condition:
    """Return the condition that a tile resembles some adjacent words, taken together."""
    if adjacent[0].role is Role.QUOTED:
        return Resembles(adjacent[0].typed, quoted=True)
    things = [token for token in adjacent if token.role is Role.THING]
    wordings = [" ".join(token.typed if token.is_english else token.english for token in things)]
    if format_1:
        wordings.append(" ".join(_FORMAT_1_SAYS.get(word, word) for word in wordings[0].split()))
    if not all(index.knows(word) for word in words(wordings[0])):
        wordings = [" ".join(token.english for token in things), *wordings]
    return AnyOf.of([*map(Resembles, wordings)])
