"""The query side of search: a row in the model's embedding space for each known word."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ..errors import ModelError, first_line
from ..text import singular


def to_int8(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row as int8, and the factor that gives it back its length."""
    scales = abs(rows).max(axis=-1, keepdims=True).clip(1e-12) / 127
    return (rows / scales).round().astype(np.int8), scales.astype(np.float32)


class QueryTable:
    """A query's meaning is the sum of its words' rows, so search needs numpy and no model."""

    def __init__(self, words: Sequence[str], rows: np.ndarray, scales: np.ndarray) -> None:
        self.words = words
        self._index = {word: row for row, word in enumerate(words)}
        self._rows, self._scales = rows, scales

    @classmethod
    def load(cls, path: Path) -> QueryTable:
        """Read a table that `save` wrote."""
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                words = arrays["words"].tobytes().decode().split()
                return cls(words, arrays["rows"], arrays["scales"])
        except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
            raise ModelError(
                f"{path} is damaged ({first_line(error)}). Copy or install the model again."
            ) from error

    def save(self, path: Path) -> None:
        """Write the table as plain arrays."""
        words = np.frombuffer(" ".join(self._index).encode(), dtype=np.uint8)
        np.savez_compressed(path, words=words, rows=self._rows, scales=self._scales)

    def with_rows(self, words: Sequence[str], directions: np.ndarray) -> QueryTable:
        """Return a table in which `words` have the unit `directions`, and a high weight."""
        weight = np.percentile(np.linalg.norm(self._rows * self._scales, axis=1), 90)
        stems = set(map(singular, words))
        kept = [row for word, row in self._index.items() if singular(word) not in stems]
        rows, scales = to_int8(weight * directions)
        return QueryTable(
            [*(self.words[row] for row in kept), *words],
            np.concatenate([self._rows[kept], rows]),
            np.concatenate([self._scales[kept], scales]),
        )

    @property
    def space(self) -> str:
        """The hash by which a tile layer names the table that fits its embeddings."""
        return hashlib.sha256(self._rows.tobytes()).hexdigest()[:16]

    def vector(self, word: str) -> np.ndarray | None:
        """Return the row of a word or of its singular, if the table has one."""
        row = self._index.get(word, self._index.get(singular(word)))
        return None if row is None else self._rows[row] * self._scales[row]
