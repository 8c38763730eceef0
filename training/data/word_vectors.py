"""Reads GloVe's word vectors."""

from __future__ import annotations

import gzip
import re
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from ...core.errors import TrainingError, first_line
from ...models.folder import EOS

MAX_WORDS = 100_000  # GloVe's files put the most frequent words first.
GENSIM_NAME = r"glove-[a-z-]+-\d+"


@dataclass(frozen=True)
class WordVectors:
    """Lower-case words and their unit vectors."""

    words: list[str]
    vectors: np.ndarray

    @cached_property
    def index(self) -> dict[str, int]:
        """The row of each word."""
        return {word: row for row, word in enumerate(self.words)}

    @classmethod
    def find(cls, file_or_name: Path | str) -> WordVectors:
        """Read a file, or one that gensim downloads by a name like glove-wiki-gigaword-300."""
        if Path(file_or_name).exists() or not re.fullmatch(GENSIM_NAME, str(file_or_name)):
            return cls.read(Path(file_or_name))
        from gensim import downloader

        try:
            with redirect_stdout(sys.stderr):
                path = Path(downloader.load(str(file_or_name), return_path=True))
        except Exception as error:  # A wrong checksum is a bare Exception.
            raise TrainingError(
                f"gensim cannot fetch {file_or_name} ({first_line(error)}). "
                "Check the name and the network, or give a GloVe text file."
            ) from error
        return cls.read(path)

    @classmethod
    def read(cls, path: Path) -> WordVectors:
        """Read GloVe's text format, plain or gzipped."""
        rows = {}
        try:
            with (gzip.open if path.suffix == ".gz" else open)(
                path, "rt", encoding="utf-8-sig"
            ) as lines:
                for line in islice(lines, MAX_WORDS):
                    word, _, numbers = line.partition(" ")
                    if word == EOS or re.fullmatch("[a-z]+", word):
                        rows[word] = np.array(numbers.split(), dtype=np.float32)
            vectors = np.stack(list(rows.values()))
        except (OSError, ValueError, EOFError) as error:
            raise TrainingError(
                f"{path} cannot be read as word vectors ({first_line(error)}). "
                "Give a GloVe text file: a word and its numbers on each line."
            ) from error
        if EOS not in rows:
            raise TrainingError(f"{path} has no vector for the full stop. Give a whole GloVe file.")
        return cls(list(rows), vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
