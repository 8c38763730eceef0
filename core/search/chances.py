"""The chance of each tag in each of a layer's tiles."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Collection, Sequence
from itertools import accumulate

import numpy as np

from ..tags import CERTAIN, TagSet
from .blocks import Answers, byte_rows


class TagChances:
    """A byte for each tile and tag. A layer whose model has no tags has none."""

    def __init__(self, tag_set: TagSet, answers: Answers, obscuring: Collection[str]) -> None:
        """Take the model's answers.

        An unfamiliar tile matches only the `obscuring` tags, such as cloud, which make it so.
        """
        self.tag_set, self._obscuring = tag_set, obscuring
        self._blocks, self._unfamiliar = answers.chances, answers.unfamiliar
        self._starts = [0, *accumulate(block.shape[1] for block in self._blocks)]
        self.untrusted = self._unfamiliar.copy()  # Unfamiliar, and with no verdict.

    def settle(self, position: int, blob: bytes, *, reviewed: bool) -> None:
        """Replace one tile's chances by those that a verdict, or its undoing, leaves."""
        self.packed(position)[:] = byte_rows([blob], len(self.tag_set))[0]
        self.untrusted[position] = self._unfamiliar[position] and not reviewed

    def of_tile(self, position: int) -> dict[str, float]:
        """Return each tag's chance in one tile, by name."""
        return self.tag_set.by_name(self.packed(position).tobytes())

    def trusted(self, position: int) -> np.ndarray:
        """Return one tile's chances as `packed` does, but as `of_all` takes them."""
        packed = self.packed(position)
        if self.untrusted[position]:
            return np.asarray(
                packed * [tag.name in self._obscuring for tag in self.tag_set.tags], np.uint8
            )
        return packed

    def of_one(self, number: int, position: int) -> float:
        """Return the chance that one tile shows one tag, as `of_all` gives it."""
        return int(self.trusted(position)[number]) / CERTAIN

    def of_all(self, numbers: Sequence[int]) -> np.ndarray:
        """Return for each tile the chance that it shows all these tags."""
        tags = [self.tag_set.tags[number] for number in numbers]
        implied = {tag.kind_of for tag in tags}  # A tile with a river need not also have water.
        chances = np.ones(len(self.untrusted), dtype=np.float32)
        for number, tag in zip(numbers, tags):
            for start, block in zip(self._starts, self._blocks if tag.name not in implied else ()):
                chances[start : start + block.shape[1]] *= block[number] / np.float32(CERTAIN)
        if any(tag.name not in self._obscuring for tag in tags):
            chances[self.untrusted] = 0
        return chances

    def packed(self, position: int) -> np.ndarray:
        """Return one tile's chances, a byte each."""
        number = bisect(self._starts, position) - 1
        return self._blocks[number][:, position - self._starts[number]]
