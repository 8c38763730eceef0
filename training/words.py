"""GloVe vectors, and the mending that gives every word of a training caption one of them."""

from __future__ import annotations

import difflib
import gzip
import re
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from ..core.errors import TrainingError, first_line
from ..models.folder import EOS
from .tables import HERE, read_toml

MOST_WORDS = 100_000  # GloVe's files put the most frequent words first.
GENSIM_NAME = r"glove-[a-z-]+-\d+"
COMMON = 5  # A word seen this often may serve as a correction.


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
                return cls.read(Path(downloader.load(str(file_or_name), return_path=True)))
        except (OSError, ValueError) as error:
            raise TrainingError(
                f"gensim cannot fetch {file_or_name} ({first_line(error)}). "
                "Check the name and the network, or give a GloVe text file."
            ) from error

    @classmethod
    def read(cls, path: Path) -> WordVectors:
        """Read GloVe's text format, plain or gzipped."""
        rows = {}
        try:
            with (gzip.open if path.suffix == ".gz" else open)(
                path, "rt", encoding="utf-8-sig"
            ) as lines:
                for line in islice(lines, MOST_WORDS):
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


def tokenize(caption: str) -> list[str]:
    """A caption's words in lower case, without punctuation."""
    caption = re.sub(r"\b(there|it|here|that)\s?['’]\s?s\b", r"\1 is", caption.lower())
    return re.findall("[a-z0-9]+", re.sub(r"['’]\s?s\b", "", caption))


class Speller:
    """Corrects or splits the words that have no vector, by the words that a corpus uses most."""

    def __init__(self, corpus: Iterable[str], known: WordVectors) -> None:
        counts = Counter(word for caption in corpus for word in tokenize(caption))
        self._common = {w for w, count in counts.items() if count >= COMMON and w in known.index}
        fixes = {word: fix.split() for word, fix in read_toml(HERE / "spelling.toml").items()}
        self._common -= fixes.keys()
        unknown = [word for word in counts if word not in known.index]
        self._fixes = {word: self._repair(word) for word in unknown} | fixes

    def mend(self, caption: str) -> list[str]:
        """The caption's words, mended and without stutters. A word past mending stays as it is."""
        words = [part for word in tokenize(caption) for part in self._fixes.get(word, [word])]
        return [word for word, _ in groupby(words)]

    def _repair(self, word: str) -> list[str]:
        for cut in range(2, len(word) - 2):
            if word[:cut] in self._common and word[cut:] in self._common:
                return [word[:cut], word[cut:]]
        return difflib.get_close_matches(word, sorted(self._common), 1, cutoff=0.82) or [word]
