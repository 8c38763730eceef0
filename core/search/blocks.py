"""A layer's columns a block of tiles at a time, so that a country need not fit in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

BLOCK = 32_768  # Tiles.
MAX_KEPT_TILES = 2_000_000  # A larger layer's captions and embeddings are read for each query.

Stored = TypeVar("Stored")
Block = TypeVar("Block")


class Answers(NamedTuple):
    """What every search needs of the model's answers."""

    chances: list[np.ndarray]  # (tags, tiles) bytes, in blocks of any length.
    has_caption: np.ndarray
    unfamiliar: np.ndarray
    reviewed: list[int]  # The positions of the tiles that may have a verdict.


class Columns(Protocol):
    """A layer's fields in bulk, `BLOCK` tiles at a time."""

    def blocks(self, name: str) -> Iterator[Sequence[Any]]:
        """Yield a field's values."""

    def lines(self, name: str) -> Iterator[str]:
        """Yield a field's text, with a line for each tile."""

    def byte_rows(self, name: str, size: int) -> Iterator[np.ndarray]:
        """Yield a field's blobs: see `byte_rows`."""


class Blocks(Generic[Block]):
    """A column as search wants it. It is read on first use, and kept if it is not too large."""

    def __init__(
        self, read: Callable[[], Iterable[Stored]], pack: Callable[[Stored], Block], count: int
    ) -> None:
        self._read: Callable[[], Iterator[Block]] = lambda: map(pack, read())
        self.are_kept = count <= MAX_KEPT_TILES
        self._kept: list[Block] | None = None

    def __iter__(self) -> Iterator[Block]:
        if self.are_kept and self._kept is None:
            self._kept = [*self._read()]
        return self._read() if self._kept is None else iter(self._kept)


def in_blocks(values: Sequence[Any]) -> Iterator[Sequence[Any]]:
    """Cut a column that is in memory."""
    return (values[start : start + BLOCK] for start in range(0, len(values), BLOCK))


def factorize(column: Sequence[Stored]) -> tuple[np.ndarray, list[Stored]]:
    """Return a number for each of a column's values, and the distinct values that they index."""
    numbers: dict[Stored, int] = {}
    codes = (numbers.setdefault(value, len(numbers)) for value in column)
    return np.fromiter(codes, np.int32, len(column)), [*numbers]


def as_lines(texts: Iterable[str | None]) -> str:
    """Join texts, each on one line."""
    return "\n".join((text or "").replace("\n", " ") for text in texts)


def byte_rows(blobs: Sequence[bytes | None], size: int) -> np.ndarray:
    """Return (blobs, size) bytes. A blob that is missing, or of another size, gives zeros."""
    if {*map(type, blobs)} != {bytes} or {*map(len, blobs)} != {size}:  # type: ignore[arg-type]
        blobs = [blob if isinstance(blob, bytes) and len(blob) == size else None for blob in blobs]
        blobs = [blob or bytes(size) for blob in blobs]
    packed = bytearray().join(blobs)  # type: ignore[arg-type]
    return np.frombuffer(packed, dtype=np.uint8).reshape(len(blobs), size)
