"""Reads a query's words by one layer's tags, captions and meanings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..tags import EVEN_CHANCE, TagSet
from ..text import COLOURS, singular, tokens
from .captions import Pattern, phrase_pattern, qualified_pattern
from .conditions import AllOf, Condition, Reason, Scores, Shows, closeness_of
from .glossary import Role
from .index import SearchIndex
from .translation import Token

_QUALITIES = """
big bright busy circular curved dark dense dry empty flat full huge large light long narrow new old
pale rectangular round shallow short small sparse square straight tall tiny wide winding
"""
QUALITIES = COLOURS | frozenset(_QUALITIES.split())  # A caption must say these of the right thing.


@dataclass(frozen=True)
class Says(Condition):
    """The caption holds words that are no tag. Their meaning only ranks the tiles."""

    english: str
    patterns: tuple[Pattern, ...]  # Any will do: a correction may be in the user's own language.
    quoted: bool = False

    is_chance = False

    def score(self, index: SearchIndex) -> Scores:
        """Give a match an even chance or more, the more the closer it is in meaning."""
        held = index.holding(self.patterns)
        cosines = index.cosines(tokens(self.english))
        closeness = closeness_of(np.zeros(len(index), np.float32) if cosines is None else cosines)
        evidence = held.astype(np.float32)
        if cosines is not None:
            np.add(EVEN_CHANCE, closeness, out=evidence, where=held & ~index.vouched)
        scores = Scores.of(evidence, np.maximum(evidence, closeness))
        return scores._replace(allowed=held) if self.quoted else scores

    def explain(self, index: SearchIndex, position: int) -> Reason:
        """Say whether the caption has the words."""
        if index.captions.holds(self.patterns, position):
            return Reason(EVEN_CHANCE, f"caption says {self}")
        if index.meaning(tokens(self.english)) is None:
            return Reason(0, f"nothing is known of {self}")
        return Reason(EVEN_CHANCE / 2, f"ranked by the meaning of {self}")

    def __str__(self) -> str:
        return f'"{self.english}"'


def read_things(index: SearchIndex, adjacent: Sequence[Token]) -> Condition:
    """Return the condition that a tile shows all that some adjacent words name."""
    if adjacent[0].role is Role.QUOTED:
        return Says(adjacent[0].typed, (phrase_pattern(adjacent[0].typed),), quoted=True)
    conditions: list[Condition] = []
    qualities: list[Token] = []
    things = _with_tag_phrases(adjacent, index.tag_set)
    for at, thing in enumerate(things, 1):
        if at < len(things) and (quality := _as_quality(thing)):
            qualities.append(quality)
            continue
        tags = index.tag_set.meant(thing.english)
        conditions += [_shows(index.tag_set, number) for number in tags]
        if qualities or not tags:
            conditions.append(_says(index.tag_set, qualities, thing))
        qualities = []
    return AllOf.of(conditions)


def _as_quality(token: Token) -> Token | None:
    """Before a noun, "flat" is no apartment."""
    if token.english in QUALITIES:
        return token
    return token._replace(english=token.typed) if token.typed in QUALITIES else None


def _with_tag_phrases(adjacent: Sequence[Token], tag_set: TagSet) -> list[Token]:
    """Join two translated words that name one tag, as "rotes Dach" and "toit rouge" do."""
    things: list[Token] = []
    for before, token in zip((None, *adjacent), adjacent):
        if token.role is not Role.THING:
            continue
        last = things[-1].english if before and before.role is Role.THING else None
        orders = [f"{last} {token.english}"] * bool(last)
        if last and token.english in QUALITIES and not token.is_english:
            orders.append(f"{token.english} {last}")  # As adjectives stand in Romance languages.
        if phrase := next(filter(tag_set.meant, orders), None):
            things[-1] = Token(Role.THING, f"{things[-1].typed} {token.typed}", phrase)
        elif len(orders) > 1:
            things.insert(-1, token)
        else:
            things.append(token)
    return things


def _shows(tag_set: TagSet, number: int) -> Shows:
    tag = tag_set.tags[number]
    return Shows(number, tag.name, tag.kind_of, tag.calibrated)


def _says(tag_set: TagSet, qualities: Sequence[Token], thing: Token) -> Says:
    tags = [tag_set.tags[number] for number in tag_set.meant(thing.english)]
    names = [thing.english, *(name for tag in tags for name in (*tag.synonyms, *tag.narrower))]
    english = " ".join(token.english for token in (*qualities, thing))
    typed = " ".join(token.typed for token in (*qualities, thing))
    patterns = [qualified_pattern([quality.english for quality in qualities], names)]
    if [*map(singular, typed.split())] != [*map(singular, english.split())]:
        patterns.append(phrase_pattern(typed))
    return Says(english, tuple(patterns))
