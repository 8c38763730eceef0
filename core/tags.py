"""Tags: the things that a model can see in a tile, and the words that name them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from .text import singular, tokens

EVEN_CHANCE = 0.5  # From here up, a tile is said to show a tag.


@dataclass(frozen=True)
class Tag:
    """A thing that a tile may show."""

    name: str
    theme: str  # That of a tile whose main thing it is.
    synonyms: list[str]  # Phrases that mean just this. A query for one is a query for the tag.
    narrower: list[str] = field(default_factory=list)  # Phrases that imply it, such as "stadium".
    kind_of: str = ""  # The tag that it implies, as a river does water.
    calibrated: bool = True  # Whether there were enough held-out tiles to check its chances.


class TagSet:
    """A model's tags, in the order of its chances. A tag's number is its place in that order."""

    def __init__(self, tags: Sequence[Tag]) -> None:
        self.tags = tuple(tags)
        self.numbers = {tag.name: number for number, tag in enumerate(tags)}
        self._meant: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self._implied: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for number, tag in enumerate(tags):
            for phrase in set(map(_stems, tag.synonyms)):
                self._meant[phrase].append(number)
            for phrase in set(map(_stems, [*tag.synonyms, *tag.narrower])):
                self._implied[phrase].append(number)
        self._longest = max(map(len, self._implied), default=1)

    def __len__(self) -> int:
        return len(self.tags)

    def named(self, caption: str) -> list[int]:
        """Return the tags that a caption claims, in the order that it names them."""
        phrases = (stems for _, stems in self._phrases(tokens(caption)))
        return list(dict.fromkeys(n for stems in phrases for n in self._implied.get(stems, ())))

    def with_broader(self, numbers: Sequence[int]) -> list[int]:
        """Return the tags, and after them those that they are kinds of."""
        broader = (self.numbers.get(self.tags[number].kind_of) for number in numbers)
        return list(dict.fromkeys([*numbers, *(n for n in broader if n is not None)]))

    def split_query(self, words: Sequence[str]) -> tuple[list[int], list[str]]:
        """Return the tags that a query's words mean, and the words that are left."""
        numbers, others = [], []
        for phrase, stems in self._phrases(words):
            numbers += self._meant.get(stems, [])
            others += [] if stems in self._meant else phrase
        return list(dict.fromkeys(numbers)), others

    def _phrases(self, words: Sequence[str]) -> Iterator[tuple[list[str], tuple[str, ...]]]:
        """Cut words into the longest known phrases, so that a "car park" is no car and no park."""
        stems, start = tuple(map(singular, words)), 0
        while start < len(stems):
            ends = range(min(start + self._longest, len(stems)), start + 1, -1)
            end = next((end for end in ends if stems[start:end] in self._implied), start + 1)
            yield list(words[start:end]), stems[start:end]
            start = end


def pack_chances(chances: np.ndarray) -> np.ndarray:
    """Return chances as they are stored: a byte each, in 255ths."""
    packed: np.ndarray = (chances * 255).round().astype(np.uint8)
    return packed


def _stems(phrase: str) -> tuple[str, ...]:
    return tuple(map(singular, tokens(phrase)))
