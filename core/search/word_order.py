"""Brings a query's tokens into English order, with each preposition before its object."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..errors import QueryError
from .glossary import Role
from .translation import Token

MAX_DISTANCE_M = 100_000
NOUNS = Role.THING, Role.QUOTED
PLACES = Role.NEAR, Role.FAR, Role.DISTANCE
_UNIT_M = {Role.METRES: 1.0, Role.KILOMETRES: 1000.0, Role.FEET: 0.3048, Role.MILES: 1609.344}
_POSTPOSITIONS = {
    Role.WITH_AFTER: Role.WITH,
    Role.WITHOUT_AFTER: Role.WITHOUT,
    Role.NEAR_AFTER: Role.NEAR,
    Role.FAR_AFTER: Role.FAR,
}


def in_english_order(tokens: Sequence[Token]) -> list[Token]:
    """Return the tokens with distances measured, commas resolved and postpositions moved."""
    return _with_prepositions(_without_commas(_with_distances(tokens)))


def _with_distances(tokens: Sequence[Token]) -> list[Token]:
    """Join each number to its unit. A unit, "within" and "more than" say nothing without one."""
    joined: list[Token] = []
    for token in tokens:
        if token.role not in _UNIT_M:
            joined.append(token)
        elif joined and joined[-1].role is Role.NUMBER:
            number = joined.pop().typed
            if [before.role for before in joined[-1:]] == [Role.BEYOND]:
                joined[-1] = joined[-1]._replace(role=Role.FAR)
            joined.append(Token(Role.DISTANCE, number, metres=_metres(number, _UNIT_M[token.role])))
    roles = [token.role for token in joined]
    for before, token in zip(roles, joined[1:]):
        if before is Role.WITHIN and token.role is Role.NUMBER:
            raise QueryError(f"The distance {token.typed} has no unit. Add m or km.")
    plain = dict.fromkeys([Role.WITHIN, Role.WITHIN_AFTER, Role.BEYOND], Role.SKIP)
    plain[Role.NUMBER] = Role.THING
    return [token._replace(role=plain.get(token.role, token.role)) for token in joined]


def _metres(number: str, unit_m: float) -> float:
    """Read "1,5 km" and "1.500 m" alike: nobody gives a distance on the ground in millimetres."""
    thousands = r"[ .,](?=[0-9]{3}(?![0-9]))" if unit_m <= 1 else " "
    plain = re.sub(thousands, "", number).replace(",", ".")
    if plain.count(".") > 1 or float(plain) * unit_m > MAX_DISTANCE_M:
        raise QueryError(
            f"The distance {number[:20]} is no number up to {MAX_DISTANCE_M // 1000} km. Give one "
            "such as 200 m."
        )
    return float(plain) * unit_m


def _without_commas(tokens: Sequence[Token]) -> list[Token]:
    """Read a comma as "or" in a list that ends with "or", and otherwise as "and"."""
    resolved, joiner = [], Role.AND
    for token in reversed(tokens):
        if token.role not in (*NOUNS, Role.SKIP, Role.COMMA):
            joiner = Role.OR if token.role is Role.OR else Role.AND
        resolved.append(token._replace(role=joiner) if token.role is Role.COMMA else token)
    return resolved[::-1]


def _with_prepositions(tokens: Sequence[Token]) -> list[Token]:
    """Move a postposition before its object, as in 家のない道路 and "with water nearby"."""
    ordered: list[Token] = []
    for at, token in enumerate(tokens):
        role = _POSTPOSITIONS.get(token.role)
        if role or (token.role in PLACES and _ends_its_phrase(tokens, at)):
            start = _start_of_object(ordered, whole_list=bool(role))
            ordered.insert(start, token._replace(role=role or token.role))
            ordered.append(Token(Role.OF, ""))
        else:
            ordered.append(token)
    return ordered


def _ends_its_phrase(tokens: Sequence[Token], at: int) -> bool:
    later = (tokens[after].role for after in range(at + 1, len(tokens)))
    following = next((role for role in later if role is not Role.SKIP), Role.CLOSE)
    return following in (Role.OF, Role.AND, Role.CLOSE, *_POSTPOSITIONS)


def _start_of_object(tokens: Sequence[Token], *, whole_list: bool) -> int:
    """Find the last thing, or with `whole_list` the first of the last things joined by a word."""
    start, wants_noun = len(tokens), True
    for at in reversed(range(len(tokens))):
        role = tokens[at].role
        if role in NOUNS and wants_noun:
            start, wants_noun = at, False
        elif role in (Role.AND, Role.OR) and whole_list:
            wants_noun = True
        elif not wants_noun or role not in (Role.SKIP, Role.OF, *PLACES):
            break
    return start
