"""A layer's embeddings, which stay in int8 until they are used."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ..threads import map_ahead
from .blocks import BLOCK, Blocks, Columns, byte_rows

IN_CACHE = 1024  # So many rows as floats fit in the processor's cache.
FIRST_TILES, RARITY_SAMPLE = 64, 128


class Embeddings:
    """Acts as a (tiles, dim) matrix of unit rows. One that is missing or damaged is all zeros."""

    def __init__(self, blobs: Sequence[bytes | None], columns: Columns) -> None:
        """Take the stored embeddings, and what yields them in blocks."""
        self._blobs, self._columns = blobs, columns
        self._blocks = Blocks(self._read, _with_scales, len(blobs))

    def __len__(self) -> int:
        return len(self._blobs)

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The dimension is the commonest among the first tiles that have any."""
        first = [self._blobs[position] for position in range(min(len(self), FIRST_TILES))]
        for blobs in chain([first], self._columns.blocks("embedding")):
            if sizes := Counter(len(blob) for blob in blobs if blob and isinstance(blob, bytes)):
                return len(self), max(sizes, key=lambda size: (sizes[size], size))
        return len(self), 0

    def __getitem__(self, positions: Any) -> np.ndarray:
        wanted = np.arange(len(self))[positions] if _is_selector(positions) else np.array(positions)
        flat = wanted.astype(int).ravel()
        if not self._blocks.are_kept:
            return self.fetch(flat.tolist()).reshape(*wanted.shape, self.shape[1])
        rows = np.zeros((len(flat), self.shape[1]), dtype=np.float32)
        for number, (block, scales) in enumerate(self._blocks):
            own = flat // BLOCK == number
            within = flat[own] % BLOCK
            rows[own] = block[within] * scales[within, None]
        return rows.reshape(*wanted.shape, self.shape[1])

    def fetch(self, positions: Sequence[int]) -> np.ndarray:
        """Return some rows, without reading all the others into memory."""
        if not positions:
            return np.empty((0, self.shape[1]), dtype=np.float32)
        block, scales = _with_scales(
            byte_rows([self._blobs[at] for at in positions], self.shape[1])
        )
        return np.asarray(block * scales[:, None])

    def __matmul__(self, vectors: np.ndarray) -> np.ndarray:
        empty = np.empty((0, *vectors.shape[1:]), dtype=np.float32)
        return np.concatenate([empty, *self._products(vectors)])

    @cached_property
    def rarity(self) -> np.ndarray:
        """How far each tile is from its third nearest in a sample of the others, from 0 to 2."""
        sample = self[np.arange(0, len(self), 1 + len(self) // RARITY_SAMPLE)]
        nth = min(4, len(sample))  # The nearest may be the tile itself.
        nearest = (np.partition(part, -nth)[:, -nth].copy() for part in self._products(sample.T))
        rarity: np.ndarray = 1 - np.concatenate([np.empty(0, np.float32), *nearest])
        return rarity

    def _products(self, vectors: np.ndarray) -> Iterator[np.ndarray]:
        vectors = vectors.astype(np.float32)

        def product(scaled: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
            block, scales = scaled
            products = np.concatenate([rows @ vectors for rows in _as_floats(block)])
            return np.asarray((products.T * scales).T)

        return map_ahead(product, self._blocks)

    def _read(self) -> Iterator[np.ndarray]:
        return self._columns.byte_rows("embedding", self.shape[1])


def _with_scales(stored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return rows of bytes as int8, and the factor that gives each unit length."""
    block = stored.view(np.int8)
    squares = np.concatenate([np.einsum("ij,ij->i", rows, rows) for rows in _as_floats(block)])
    return block, 1 / np.sqrt(squares).clip(1e-6)


def _as_floats(block: np.ndarray) -> Iterator[np.ndarray]:
    return (block[at : at + IN_CACHE].astype(np.float32) for at in range(0, len(block), IN_CACHE))


def _is_selector(positions: Any) -> bool:
    return isinstance(positions, slice) or np.asarray(positions).dtype == bool
