"""A tile layer that has been read whole, with what `LargeTable` adds to a `Table`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..search.blocks import Answers, as_lines, byte_rows, in_blocks
from .schema import UNFAMILIAR
from .store import Table


class SmallTable(Table):
    """All is in memory, so nothing that later happens to the file matters."""

    def answers(self, theme_field: str, tag_count: int) -> Answers:
        """Return what every search needs of the features."""
        blobs = self.columns["tag_chances"] if tag_count else [None] * len(self)
        texts = zip(*(self.columns[name] for name in ("caption", "model_caption", "review")))
        return Answers(
            [byte_rows(block, tag_count).T.copy() for block in in_blocks(blobs)],
            np.fromiter(map(bool, self.columns["model_caption"]), bool),
            np.fromiter((theme == UNFAMILIAR for theme in self.columns[theme_field]), bool),
            [at for at, (text, model, review) in enumerate(texts) if review or text != model],
        )

    def blocks(self, name: str) -> Iterator[Sequence[Any]]:
        """Yield a field's values, a block at a time."""
        return in_blocks(self.columns[name])

    def lines(self, name: str) -> Iterator[str]:
        """Yield a field's text, with a line for each feature."""
        return map(as_lines, self.blocks(name))

    def byte_rows(self, name: str, size: int) -> Iterator[np.ndarray]:
        """Yield a field's blobs as rows of `size` bytes."""
        return (byte_rows(block, size) for block in self.blocks(name))

    def prefetch(self, positions: Iterable[int]) -> None:
        """Do nothing, since every row is at hand."""
