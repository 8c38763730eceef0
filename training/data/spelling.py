"""Corrects the spelling of training captions, so that every word has a GloVe vector."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

from ..recipe import read_toml
from .word_vectors import WordVectors

COMMON = 5  # A word seen this often may serve as a correction.


def tokenize(caption: str) -> list[str]:
    """Split a caption into lower-case words, without punctuation."""
    caption = re.sub(r"\b(there|it|here|that)\s?['’]\s?s\b", r"\1 is", caption.lower())
    return re.findall("[a-z0-9]+", re.sub(r"['’]\s?s\b", "", caption))


class SpellingCorrector:
    """Corrects or splits the words that have no vector, by the words that a corpus uses most."""

    def __init__(self, corpus: Iterable[str], known: WordVectors) -> None:
        counts = Counter(word for caption in corpus for word in tokenize(caption))
        self._common = {w for w, count in counts.items() if count >= COMMON and w in known.index}
        fixes = {
            word: fix.split()
            for word, fix in read_toml(Path(__file__).with_suffix(".toml")).items()
        }
        self._common -= fixes.keys()
        unknown = [word for word in counts if word not in known.index]
        self._fixes = {word: self._repair(word) for word in unknown} | fixes

    def correct(self, caption: str) -> list[str]:
        """Return the corrected words, with doubled words merged. Words with no correction stay."""
        words = [part for word in tokenize(caption) for part in self._fixes.get(word, [word])]
        return [word for word, _ in groupby(words)]

    def _repair(self, word: str) -> list[str]:
        for cut in range(2, len(word) - 2):
            if word[:cut] in self._common and word[cut:] in self._common:
                return [word[:cut], word[cut:]]
        return difflib.get_close_matches(word, sorted(self._common), 1, cutoff=0.82) or [word]
