"""The query side of search: a row in the model's embedding space for each word or phrase."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ..errors import ModelError, first_line
from ..text import STOP_WORDS, longest_phrases, singular


def to_int8(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row as int8, and the factor that gives it back its length."""
    scales = abs(rows).max(axis=-1, keepdims=True).clip(1e-12) / 127
    return (rows / scales).round().astype(np.int8), scales.astype(np.float32)


@dataclass(frozen=True)
class Cosines:
    """The cosines that set the scale of scores in one embedding space."""

    full_meaning: float = 0.5  # Between a query and a tile that plainly shows it.
    unrelated: float = 0.3  # Between two tiles that have nothing in common.


class QueryTable:
    """A query's meaning is the sum of its words' rows, so search needs numpy and no model."""

    def __init__(
        self,
        words: Sequence[str],
        rows: np.ndarray,
        scales: np.ndarray,
        cosines: Cosines | None = None,
    ) -> None:
        """Give each of `words` its row. A phrase is joined by underscores, as in "wind_farm"."""
        self.words, self.cosines = words, cosines or Cosines()
        self._index = {word: row for row, word in enumerate(words)}
        self._rows, self._scales = rows, scales
        self._phrases = {_singulars(word): row for word, row in self._index.items() if "_" in word}
        self._longest = max(map(len, self._phrases), default=1)

    @classmethod
    def load(cls, path: Path) -> QueryTable:
        """Read a table that `save` wrote."""
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                words = arrays["words"].tobytes().decode().split()
                saved = [field.name for field in fields(Cosines) if field.name in arrays]
                cosines = Cosines(**{name: float(arrays[name]) for name in saved})
                return cls(words, arrays["rows"], arrays["scales"], cosines)
        except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
            raise ModelError(
                f"{path} is damaged ({first_line(error)}). Copy or install the model again."
            ) from error

    def save(self, path: Path) -> None:
        """Write the table as plain arrays."""
        words = np.frombuffer(" ".join(self._index).encode(), dtype=np.uint8)
        cosines = asdict(self.cosines)
        np.savez_compressed(path, words=words, rows=self._rows, scales=self._scales, **cosines)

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
            self.cosines,
        )

    def extended(self, words: Sequence[str], rows: np.ndarray, scales: np.ndarray) -> QueryTable:
        """Return a table with more words."""
        all_rows, all_scales = np.vstack([self._rows, rows]), np.vstack([self._scales, scales])
        return QueryTable([*self.words, *words], all_rows, all_scales, self.cosines)

    @property
    def space(self) -> str:
        """The hash by which a tile layer names the table that fits its embeddings."""
        return hashlib.sha256(self._rows.tobytes()).hexdigest()[:16]

    def vector(self, word: str) -> np.ndarray | None:
        """Return the row of a word or phrase, or of its singular, if the table has one."""
        row = self._index.get(word, self._index.get(singular(word)))
        if row is None:
            row = self._phrases.get(_singulars(word))
        return None if row is None else self._rows[row] * self._scales[row]

    @property
    def phrases(self) -> Collection[tuple[str, ...]]:
        """The phrases that are looked up whole, as their words in the singular."""
        return self._phrases.keys()

    def meaning(self, tokens: Sequence[str]) -> np.ndarray | None:
        """Return the unit sum of a text's rows, or None if the table knows none of it."""
        keys = dict.fromkeys(map("_".join, longest_phrases(tokens, self._phrases, self._longest)))
        vectors = (self.vector(key) for key in keys if key not in STOP_WORDS)
        if not (known := [vector for vector in vectors if vector is not None]):
            return None
        total: np.ndarray = np.sum(known, axis=0)
        total /= np.linalg.norm(total)
        return total


def _singulars(phrase: str) -> tuple[str, ...]:
    return tuple(map(singular, phrase.split("_")))
