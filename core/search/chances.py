"""The chance of each tag in each of a layer's tiles."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from ..tags import CERTAIN, TagSet


class TagChances:
    """A byte for each tile and tag. A layer whose model has no tags has no columns."""

    def __init__(
        self,
        tag_set: TagSet,
        blobs: Sequence[bytes | None],
        unfamiliar: Sequence[bool],
        obscuring: Collection[str],
    ) -> None:
        """Take the model's answers.

        An `unfamiliar` tile matches only the `obscuring` tags, such as cloud, which make it so.
        """
        self.tag_set, self._obscuring = tag_set, obscuring
        self._packed = byte_rows(blobs, len(tag_set))
        self._unfamiliar = np.array(unfamiliar, dtype=bool)
        self.untrusted = self._unfamiliar.copy()  # Unfamiliar, and with no verdict.

    def settle(self, position: int, blob: bytes, *, reviewed: bool) -> None:
        """Replace one tile's chances by those that a verdict, or its undoing, leaves."""
        self._packed[position] = byte_rows([blob], len(self.tag_set))[0]
        self.untrusted[position] = self._unfamiliar[position] and not reviewed

    def of_tile(self, position: int) -> dict[str, float]:
        """Return each tag's chance in one tile, by name."""
        return self.tag_set.by_name(self._packed[position].tobytes())

    def of_all(self, numbers: Sequence[int], tiles: slice = slice(None)) -> np.ndarray:
        """Return for each of the `tiles` the chance that it shows all these tags."""
        tags = [self.tag_set.tags[number] for number in numbers]
        implied = {tag.kind_of for tag in tags}  # A tile with a river need not also have water.
        chances = np.ones(len(self._packed[tiles]), dtype=np.float32)
        for number, tag in zip(numbers, tags):
            if tag.name not in implied:
                chances *= self._packed[tiles, number] / np.float32(CERTAIN)
        if any(tag.name not in self._obscuring for tag in tags):
            chances[self.untrusted[tiles]] = 0
        return chances


def byte_rows(blobs: Sequence[bytes | None], size: int) -> np.ndarray:
    """Return (blobs, size) bytes. A blob that is missing, or of another size, gives zeros."""
    zeros = bytes(size)
    packed = bytearray().join(blob if blob and len(blob) == size else zeros for blob in blobs)
    return np.frombuffer(packed, dtype=np.uint8).reshape(len(blobs), size)
