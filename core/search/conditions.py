"""What a query asks of one layer's tiles: conditions that join others, and how they score."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..tags import CERTAIN, EVEN_CHANCE, pack_chances
from .index import SearchIndex


class Scores(NamedTuple):
    """How well each tile satisfies a condition."""

    evidence: np.ndarray  # From 0 to 1. It decides what matches, and for tags it is their chance.
    closeness: np.ndarray  # It ranks the tiles that do not match, and takes meaning into account.
    allowed: np.ndarray  # False where a tile must not be returned at all.

    @classmethod
    def of(cls, evidence: np.ndarray, closeness: np.ndarray | None = None) -> Scores:
        """Return scores that bar no tile."""
        allowed = np.ones(len(evidence), dtype=bool)
        return cls(evidence, evidence if closeness is None else closeness, allowed)


def closeness_of(cosines: np.ndarray) -> np.ndarray:
    """Return scores in the same order, all short of an even chance."""
    closeness: np.ndarray = EVEN_CHANCE * (((1 + cosines.clip(-1, 0.999)) / 2) ** 2) ** 2
    return closeness


class Reason(NamedTuple):
    """Why one tile satisfies a condition, as far as it does."""

    evidence: float
    text: str


class Condition(ABC):
    """A query, or a part of one. As text, it says how the query was understood."""

    @abstractmethod
    def score(self, index: SearchIndex) -> Scores:
        """Score every tile."""

    @abstractmethod
    def explain(self, index: SearchIndex, position: int) -> Reason:
        """Give the reason for one tile's score. Call `score` first."""

    @property
    def parts(self) -> Sequence[Condition]:
        """The conditions that it is made of."""
        return ()

    @property
    def is_chance(self) -> bool:
        """Whether its evidence is a probability, as that of tags is."""
        return all(part.is_chance for part in self.parts)

    def leaves(self) -> Iterator[Condition]:
        """Yield the conditions within it that have no parts."""
        if not self.parts:
            yield self
        for part in self.parts:
            yield from part.leaves()


@dataclass(frozen=True)
class Shows(Condition):
    """The tile shows a tag."""

    number: int
    name: str
    kind_of: str
    calibrated: bool

    def score(self, index: SearchIndex) -> Scores:
        """Return the tag's chances."""
        return Scores.of(index.chances.of_all([self.number]))

    def explain(self, index: SearchIndex, position: int) -> Reason:
        """Give the tag with its chance."""
        chance = index.chances.of_one(self.number, position)
        return Reason(chance, f"{self} {chance:.0%}" if self.calibrated else str(self))

    def __str__(self) -> str:
        return self.name.replace("_", " ")


@dataclass(frozen=True)
class AllOf(Condition):
    """Every part holds. Chances multiply, and other evidence is as strong as its weakest part."""

    members: tuple[Condition, ...]

    @classmethod
    def of(cls, conditions: Sequence[Condition]) -> Condition:
        """Join conditions, less any that another implies: a river need not also be water."""
        flat = [
            part for one in conditions for part in (one.parts if isinstance(one, cls) else [one])
        ]
        implied = {part.kind_of for part in flat if isinstance(part, Shows)}
        needed = [part for part in flat if not (isinstance(part, Shows) and part.name in implied)]
        members = tuple(dict.fromkeys(needed))
        return members[0] if len(members) == 1 else cls(members)

    @property
    def parts(self) -> Sequence[Condition]:
        """The conditions that must hold."""
        return self.members

    def score(self, index: SearchIndex) -> Scores:
        """Fold in one part at a time, so that a long query takes no more memory."""
        first, *others = sorted(self.parts, key=lambda part: not part.is_chance)
        total = first.score(index)
        for part in others:
            total = _both(total, part.score(index), np.multiply if part.is_chance else np.minimum)
        return total

    def explain(self, index: SearchIndex, position: int) -> Reason:
        """List the parts' reasons."""
        reasons = [part.explain(index, position) for part in self.parts]
        return Reason(min(reasons).evidence, ", ".join(reason.text for reason in reasons))

    def __str__(self) -> str:
        return " and ".join(map(_bracketed, self.parts))


def _both(first: Scores, second: Scores, join: np.ufunc) -> Scores:
    evidence, allowed = join(first.evidence, second.evidence), first.allowed & second.allowed
    if join is np.multiply and all(own.closeness is own.evidence for own in (first, second)):
        return Scores(evidence, evidence, allowed)  # Ten million scores are worth sharing.
    return Scores(evidence, first.closeness.clip(0) * second.closeness.clip(0), allowed)


@dataclass(frozen=True)
class AnyOf(Condition):
    """Some part holds. The likeliest counts, so the matches are just those of the parts."""

    members: tuple[Condition, ...]

    @classmethod
    def of(cls, conditions: Sequence[Condition]) -> Condition:
        """Join conditions."""
        members = tuple(dict.fromkeys(conditions))
        return members[0] if len(members) == 1 else cls(members)

    @property
    def parts(self) -> Sequence[Condition]:
        """The choices."""
        return self.members

    def score(self, index: SearchIndex) -> Scores:
        """Fold in one part at a time, so that a long query takes no more memory."""
        evidence, closeness = np.full((2, len(index)), -1, dtype=np.float32)
        allowed = np.zeros(len(index), dtype=bool)
        for part in self.parts:
            scores = part.score(index)
            np.maximum(evidence, scores.evidence, out=evidence, where=scores.allowed)
            np.maximum(closeness, scores.closeness, out=closeness, where=scores.allowed)
            allowed |= scores.allowed
        return Scores(evidence.clip(0), closeness, allowed)

    def explain(self, index: SearchIndex, position: int) -> Reason:
        """Give the best part's reason."""
        return max(part.explain(index, position) for part in self.parts)

    def __str__(self) -> str:
        return " or ".join(map(_bracketed, self.parts))


@dataclass(frozen=True)
class Not(Condition):
    """A condition fails. A tile that would match it is barred."""

    denied: Condition

    @property
    def parts(self) -> Sequence[Condition]:
        """The condition that must fail."""
        return (self.denied,)

    def score(self, index: SearchIndex) -> Scores:
        """Take the chance that no choice holds. Nothing is known to be absent under a cloud."""
        absence = np.where(index.chances.untrusted & self.is_chance, np.float32(0), np.float32(1))
        allowed = np.ones(len(index), dtype=bool)
        for choice in self.denied.parts if isinstance(self.denied, AnyOf) else self.parts:
            scores = choice.score(index)
            allowed &= (scores.evidence < EVEN_CHANCE) | ~scores.allowed
            if choice.is_chance:
                absence *= 1 - scores.evidence
        return Scores(absence if self.is_chance else absence * allowed, absence, allowed)

    def explain(self, index: SearchIndex, position: int) -> Reason:
        """Say what is absent."""
        return Reason(1 - self.denied.explain(index, position).evidence, str(self))

    def __str__(self) -> str:
        return f"{'not' if isinstance(self.denied, Near) else 'no'} {_bracketed(self.denied)}"


@dataclass(frozen=True)
class Near(Condition):
    """The landmark is in the tile, or in one whose edge is within a distance of its own."""

    landmark: Condition
    distance_m: float
    _found: list[np.ndarray] = field(default_factory=list, compare=False)  # For `explain`.

    @property
    def parts(self) -> Sequence[Condition]:
        """The landmark."""
        return (self.landmark,)

    def score(self, index: SearchIndex) -> Scores:
        """Give each tile the best score around it."""
        scores, present = self.landmark.score(index), index.has_caption

        def around(values: np.ndarray) -> np.ndarray:
            packed = pack_chances(values) * (scores.allowed & present)
            return index.neighbours.best_within(packed, self.distance_m)

        self._found[:] = [found := around(scores.evidence)]
        closeness = None if self.is_chance else around(scores.closeness) / np.float32(CERTAIN)
        return Scores.of(found / np.float32(CERTAIN), closeness)

    def explain(self, index: SearchIndex, position: int) -> Reason:
        """Give the distance, and the landmark's chance."""
        chance = self._found[0][position] / CERTAIN
        return Reason(chance, f"{self} {chance:.0%}" if self.is_chance else str(self))

    def __str__(self) -> str:
        return f"within {self.distance_m:,.0f} m of {_bracketed(self.landmark)}"


def _bracketed(condition: Condition) -> str:
    return f"({condition})" if len(condition.parts) > 1 else str(condition)
