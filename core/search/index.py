"""One layer's tags, captions, embeddings and places, arranged for search."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..tags import EVEN_CHANCE
from ..text import tokens
from .captions import Captions, Pattern, phrase_pattern
from .chances import TagChances
from .embeddings import Embeddings
from .neighbours import Neighbours
from .query_table import QueryTable

CUT = EVEN_CHANCE  # The lowest score of a match.


class SearchIndex:
    """What a query is scored against. Arrays have a row for each tile."""

    def __init__(
        self,
        *,
        has_caption: np.ndarray,
        chances: TagChances,
        captions: Captions,
        embeddings: Embeddings,
        neighbours: Neighbours,
        table: QueryTable | None,
    ) -> None:
        """Take the model's answers. Without its query `table`, words have no meaning."""
        self.has_caption, self.chances, self.tag_set = has_caption, chances, chances.tag_set
        self.captions, self.embeddings = captions, embeddings
        self.neighbours, self.table = neighbours, table
        self.vouched = np.zeros(len(self), dtype=bool)  # The analyst accepted or wrote the caption.

    def __len__(self) -> int:
        return len(self.has_caption)

    def revise(self, position: int, caption: str | None, *, reviewed: bool) -> None:
        """Take in a verdict, or that it was undone."""
        self.has_caption[position], self.vouched[position] = bool(caption), reviewed
        self.captions.revise(position, caption)

    def holding(self, patterns: Sequence[Pattern]) -> np.ndarray:
        """Flag the captions that have any of the patterns. An unfamiliar tile's is a guess."""
        flags = self.captions.holding(patterns)
        return flags & ~self.chances.untrusted if self.tag_set else flags

    def meaning(self, text: Sequence[str]) -> np.ndarray | None:
        """Return the unit vector of some words, if the layer's space has one."""
        vector = self.table.meaning(text) if self.table else None
        return None if vector is None or len(vector) != self.embeddings.shape[1] else vector

    def cosines(self, text: Sequence[str]) -> np.ndarray | None:
        """Compare each tile with some words, if they have a meaning.

        A corrected tile means what the analyst wrote, and an unfamiliar one is far from everything.
        """
        if (wanted := self.meaning(text)) is None:
            return None
        cosines: np.ndarray = self.embeddings @ wanted
        cosines[self.chances.untrusted] = -1
        for position, correction in [*self.captions.corrections.items()]:
            written = self.meaning(tokens(correction))
            cosines[position] = 0 if written is None else written @ wanted
        return cosines

    def knows(self, word: str) -> bool:
        """Tell whether a word has a meaning, or is in some caption."""
        if self.table and self.table.vector(word) is not None:
            return True
        return bool(self.captions.holding([phrase_pattern(word)]).any())
