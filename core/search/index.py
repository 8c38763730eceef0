"""One layer's tags, captions, embeddings and places, arranged for search."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..tags import EVEN_CHANCE
from ..text import tokens
from .captions import Captions, Pattern, phrase_pattern
from .chances import TagChances, byte_rows
from .neighbours import Neighbours
from .query_table import QueryTable

CUT = EVEN_CHANCE  # The lowest score of a match.
RARITY_SAMPLE, BLOCK = 128, 4096  # Tiles.


class SearchIndex:
    """What a query is scored against. Arrays have a row for each tile."""

    def __init__(
        self,
        model_captions: Sequence[str | None],
        embeddings: Sequence[bytes | None],
        chances: TagChances,
        neighbours: Neighbours,
        table: QueryTable | None,
    ) -> None:
        """Index the model's answers. Without its query `table`, words have no meaning."""
        self.chances, self.tag_set = chances, chances.tag_set
        self.neighbours, self.table = neighbours, table
        self.captions, self.embeddings = Captions(model_captions), _unit_rows(embeddings)
        self.has_caption = np.fromiter(map(bool, model_captions), bool)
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

    @cached_property
    def rarity(self) -> np.ndarray:
        """How far each tile is from its third nearest among a sample of the others, from 0 to 2."""
        sample = self.embeddings[:: 1 + len(self) // RARITY_SAMPLE]
        nth = min(4, len(sample))  # The nearest may be the tile itself.
        blocks = (self.embeddings[at : at + BLOCK] for at in range(0, len(self), BLOCK))
        nearest = [np.partition(block @ sample.T, -nth)[:, -nth].copy() for block in blocks]
        rarity: np.ndarray = 1 - np.concatenate([np.empty(0, np.float32), *nearest])
        return rarity

    def knows(self, word: str) -> bool:
        """Tell whether a word has a meaning, or is in some caption."""
        if self.table and self.table.vector(word) is not None:
            return True
        return bool(self.captions.holding([phrase_pattern(word)]).any())


def _unit_rows(blobs: Sequence[bytes | None]) -> np.ndarray:
    """Unpack int8 embeddings as unit vectors. One that is missing or damaged gives zeros."""
    sizes = Counter(map(len, filter(None, blobs)))
    size = max(sizes, key=lambda size: (sizes[size], size), default=0)
    rows = byte_rows(blobs, size).view(np.int8).astype(np.float32)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows)).clip(1e-6)[:, None]
    return rows
