"""Tags: the things that a model can see in a tile, and the words that name them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from .text import COLOURS, longest_phrases, singular, stems, tokens

EVEN_CHANCE = 0.5  # From here up, a tile is said to show a tag.
CERTAIN = 255  # A chance of 1, as it is stored.


@dataclass(frozen=True)
class Tag:
    """A thing that a tile may show."""

    name: str
    theme: str  # That of a tile whose main thing it is.
    synonyms: list[str]  # Phrases that mean just this. A query for one is a query for the tag.
    narrower: list[str] = field(default_factory=list)  # Phrases that imply it, such as "stadium".
    kind_of: str = ""  # The tag that it implies, as a river does water.
    calibrated: bool = True  # Whether there were enough held-out tiles to check its chances.

    @property
    def coloured(self) -> bool:
        """Whether it is known by its colour, so that a grey chip cannot show it."""
        return not COLOURS.isdisjoint(tokens(self.name))


class TagSet:
    """A model's tags, in the order of its chances. A tag's number is its place in that order."""

    def __init__(self, tags: Sequence[Tag]) -> None:
        self.tags = tuple(tags)
        self.numbers = {tag.name: number for number, tag in enumerate(tags)}
        self._meant: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self._implied: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for number, tag in enumerate(tags):
            for phrase in set(map(stems, tag.synonyms)):
                self._meant[phrase].append(number)
            for phrase in set(map(stems, [*tag.synonyms, *tag.narrower])):
                self._implied[phrase].append(number)
        self._longest = max(map(len, self._implied), default=1)

    def __len__(self) -> int:
        return len(self.tags)

    def named(self, caption: str) -> list[int]:
        """Return the tags that a caption claims, in the order that it names them."""
        # The longest phrase wins, so that a "car park" is no car and no park.
        found = longest_phrases(tokens(caption), self._implied, self._longest)
        phrases = (tuple(map(singular, phrase)) for phrase in found)
        return list(dict.fromkeys(n for phrase in phrases for n in self._implied.get(phrase, ())))

    def with_broader(self, numbers: Sequence[int]) -> list[int]:
        """Return the tags, and after them those that they are kinds of."""
        broader = (self.numbers.get(self.tags[number].kind_of) for number in numbers)
        return list(dict.fromkeys([*numbers, *(n for n in broader if n is not None)]))

    def related(self, numbers: Sequence[int]) -> list[int]:
        """Return the tags, those that they are kinds of, and those that are kinds of them."""
        names = {self.tags[number].name for number in numbers}
        kinds = [number for number, tag in enumerate(self.tags) if tag.kind_of in names]
        return list(dict.fromkeys([*self.with_broader(numbers), *kinds]))

    def meant(self, phrase: str) -> list[int]:
        """Return the tags of which `phrase` is a synonym."""
        return self._meant.get(stems(phrase), [])

    def by_name(self, packed: bytes) -> dict[str, float]:
        """Return the chances that `pack_chances` stored, by their tags' names."""
        return {tag.name: round(byte / CERTAIN, 3) for tag, byte in zip(self.tags, packed)}

    def labels(self, names: Iterable[str], chances: Mapping[str, float]) -> list[str]:
        """Return tags as people read them: "red roof 80%", or "snow" if it is not calibrated."""
        calibrated = {tag.name for tag in self.tags if tag.calibrated} & set(chances)
        return [
            name.replace("_", " ") + (f" {chances[name]:.0%}" if name in calibrated else "")
            for name in names
        ]


def pack_chances(chances: np.ndarray) -> np.ndarray:
    """Return chances as they are stored: a byte each, in 255ths."""
    levels = chances * CERTAIN
    return np.asarray(levels.round(out=levels).clip(0, CERTAIN, out=levels), np.uint8)


def split_tags(text: str | None) -> list[str]:
    """Return the names in the comma-separated `text`."""
    return text.split(",") if text else []
