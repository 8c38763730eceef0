"""Finds words in a layer's captions."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, partial

import numpy as np

from ..text import DENIAL, STOP_WORDS, UNSPACED, fold, singular
from .blocks import BLOCK, Blocks, Columns
from .glossary import WORD

Pattern = str  # A regular expression for folded captions, which have a line each.
_GAP = r"[^\w\n]*"
_PLACINGS = "along among around behind beside between near past through"
# Up to two more words may stand between "large" and "roof", if they do not start another phrase.
_BETWEEN = (
    rf"(?:[^\w\n]+(?!(?:{'|'.join([*sorted(STOP_WORDS), *_PLACINGS.split()])})\b)\w+\b){{0,2}}"
)


def phrase_pattern(phrase: str) -> Pattern:
    """Return the pattern of some words in order, each in the singular or the plural."""
    return _GAP.join(map(_word_pattern, WORD.findall(fold(phrase)))) or "(?!)"


def qualified_pattern(qualities: Sequence[str], names: Iterable[str]) -> Pattern:
    """Return the pattern of a thing, by any of its `names`, after words that describe it."""
    choices = dict.fromkeys(map(phrase_pattern, names))
    described = "".join(phrase_pattern(quality) + _BETWEEN + _GAP for quality in qualities)
    return f"{described}(?:{'|'.join(choices)})"


def _word_pattern(word: str) -> Pattern:
    if re.match(f"[{UNSPACED}]", word):
        return word
    stem = singular(word)
    if stem.endswith("y") and len(stem) > 2:
        stem, endings = stem[:-1], "(?:ys?|ies)"
    else:
        endings = "(?:es)?" if stem.endswith(("s", "sh", "ch", "x")) else "s?"
    # The letters come before the look back, so that the engine can skip ahead to them.
    return rf"{stem}(?<!\w{stem}){endings}\b"


class Captions:
    """The model's captions as texts that are scanned in bulk, and the corrections beside them."""

    def __init__(self, by_model: Sequence[str | None], columns: Columns) -> None:
        """Take the model's captions, and what yields them in blocks."""
        self._by_model, self._read = by_model, partial(columns.lines, "model_caption")
        self._blocks = Blocks(self._read, _folded, len(by_model))
        self.corrections: dict[int, str] = {}  # By position: folded, and less what they deny.
        self.corrected = np.zeros(len(by_model), dtype=bool)

    def revise(self, position: int, caption: str | None) -> None:
        """Take in the caption that a verdict leaves."""
        self.corrections.pop(position, None)
        self.corrected[position] = caption != self._by_model[position]
        if self.corrected[position]:
            self.corrections[position] = re.sub(DENIAL, "", _one_line(caption))

    def holding(self, patterns: Sequence[Pattern]) -> np.ndarray:
        """Flag the tiles whose caption has any of the patterns."""
        flags = np.zeros(len(self.corrected), dtype=bool)
        for number, (text, ends) in enumerate(self._blocks):
            places = (match.start() for pattern in patterns for match in re.finditer(pattern, text))
            flags[number * BLOCK + np.searchsorted(ends, np.fromiter(places, np.int32))] = True
        for position in [*self.corrections]:
            flags[position] = self.holds(patterns, position)
        return flags

    def holds(self, patterns: Iterable[Pattern], position: int) -> bool:
        """Tell whether one tile's caption has any of the patterns."""
        if (text := self.corrections.get(position)) is None:
            text = _one_line(self._by_model[position])
        return any(re.search(pattern, text) for pattern in patterns)

    def words(self) -> Counter[str]:
        """Count the words of the corrections, and of the first block of the model's captions."""
        return self._model_words + _count_words([*self.corrections.values()])

    @cached_property
    def _model_words(self) -> Counter[str]:
        return _count_words(map(fold, dict.fromkeys(next(self._read(), "").split("\n"))))


def _folded(lines: str) -> tuple[str, np.ndarray]:
    """Return a block of captions folded, and where each line ends."""
    text = lines.lower() if lines.isascii() else "\n".join(map(fold, lines.split("\n")))
    characters = np.frombuffer(text.encode("ascii", "replace"), np.uint8)
    return text, np.flatnonzero(characters == ord("\n")).astype(np.int32)


def _one_line(caption: str | None) -> str:
    return fold(caption or "").replace("\n", " ")


def _count_words(texts: Iterable[str]) -> Counter[str]:
    counts = Counter(re.findall(r"[^\W_]+", " ".join(texts)))
    return Counter({word: count for word, count in counts.items() if word not in STOP_WORDS})
