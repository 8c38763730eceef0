"""Finds words in a layer's captions."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from ..text import DENIAL, STOP_WORDS, UNSPACED, fold, singular
from .glossary import WORD

Pattern = str  # A regular expression for folded captions, which have a line each.
_GAP = r"[^\w\n]*"
_PLACINGS = "along among around behind beside between near past through"
# Up to two more words may stand between "large" and "roof", if they do not start another phrase.
_BETWEEN = rf"(?:[^\w\n]+(?!(?:{'|'.join([*sorted(STOP_WORDS), *_PLACINGS.split()])})\b)\w+){{0,2}}"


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
    """The model's captions as one text that is scanned at once, and the corrections beside it."""

    def __init__(self, model_captions: Sequence[str | None]) -> None:
        self._by_model = model_captions
        self.corrections: dict[int, str] = {}  # By position: folded, and less what they deny.
        self.corrected = np.zeros(len(model_captions), dtype=bool)

    def revise(self, position: int, caption: str | None) -> None:
        """Take in the caption that a verdict leaves."""
        self.corrections.pop(position, None)
        self.corrected[position] = caption != self._by_model[position]
        if self.corrected[position]:
            self.corrections[position] = re.sub(DENIAL, "", _one_line(caption))

    def holding(self, patterns: Iterable[Pattern]) -> np.ndarray:
        """Flag the tiles whose caption has any of the patterns."""
        text, starts, lines = self._distinct
        found = np.zeros(len(starts), dtype=bool)
        for pattern in patterns:
            places = np.fromiter((match.start() for match in re.finditer(pattern, text)), int)
            found[np.searchsorted(starts, places, side="right") - 1] = True
        flags: np.ndarray = found[lines]
        for position in [*self.corrections]:
            flags[position] = self.holds(patterns, position)
        return flags

    def holds(self, patterns: Iterable[Pattern], position: int) -> bool:
        """Tell whether one tile's caption has any of the patterns."""
        text = self.corrections.get(position, _one_line(self._by_model[position]))
        return any(re.search(pattern, text) for pattern in patterns)

    def words(self) -> Counter[str]:
        """Count the different captions that hold each word."""
        return self._model_words + _count_words([*self.corrections.values()])

    @cached_property
    def _model_words(self) -> Counter[str]:
        return _count_words(self._distinct[0].splitlines())

    @cached_property
    def _distinct(self) -> tuple[str, np.ndarray, np.ndarray]:
        """The different captions a line each, where the lines start, and each tile's line."""
        numbers: dict[str | None, int] = {}
        lines = np.fromiter(
            (numbers.setdefault(text, len(numbers)) for text in self._by_model), np.int32
        )
        texts = [*map(_one_line, numbers)]
        starts = np.cumsum([0, *(len(text) + 1 for text in texts)])
        return "\n".join(texts), starts, lines


def _one_line(caption: str | None) -> str:
    return fold(caption or "").replace("\n", " ")


def _count_words(texts: Iterable[str]) -> Counter[str]:
    counts = Counter(word for text in texts for word in re.findall(r"[^\W_]+", text))
    return Counter({word: count for word, count in counts.items() if word not in STOP_WORDS})
