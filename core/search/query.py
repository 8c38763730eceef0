"""The query language: words, "quoted phrases", OR, and exclusion with a minus."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ..errors import QueryError
from ..text import STOP_WORDS, stems, tokens, words

MAX_CHARACTERS, MAX_WORDS = 20_000, 1_000
_TYPOGRAPHY = str.maketrans(dict.fromkeys("“”„«»", '"') | dict.fromkeys("−–", "-"))
_TERM = re.compile(r'(-?)(?:"([^"]*)"?|([^\s"]+))')  # A quote left open runs to the end.


@dataclass(frozen=True)
class Clause:
    """Things that one tile must show together."""

    tokens: tuple[str, ...] = ()  # Every word in order, since "of" is part of "block of flats".
    phrases: tuple[str, ...] = ()  # Stems that the caption must hold in this order.

    def __add__(self, other: Clause) -> Clause:
        return Clause(self.tokens + other.tokens, self.phrases + other.phrases)

    @property
    def words(self) -> tuple[str, ...]:
        """Each word that carries meaning, once."""
        return tuple(dict.fromkeys(word for word in self.tokens if word not in STOP_WORDS))


@dataclass(frozen=True)
class Query:
    """A tile matches if it shows any of `wanted` and none of `unwanted`."""

    text: str
    wanted: tuple[Clause, ...]
    unwanted: tuple[Clause, ...]

    @classmethod
    def parse(cls, text: str) -> Query:
        """Read what the user typed. Raises `QueryError` if it asks for nothing, or too much."""
        if len(text) > MAX_CHARACTERS:
            raise _too_long(len(text), "characters", MAX_CHARACTERS)
        if (count := len(words(text))) > MAX_WORDS:
            raise _too_long(count, "words", MAX_WORDS)
        wanted, unwanted = [Clause()], []
        for minus, phrase, bare in _TERM.findall(text.translate(_TYPOGRAPHY)):
            if not minus and bare.casefold() in ("or", "|"):
                wanted.append(Clause())
                continue
            term = Clause(tuple(tokens(phrase or bare)), (stems(phrase),) if words(phrase) else ())
            if not minus:
                wanted[-1] += term
            elif term.words:
                unwanted.append(term)
        query = cls(text, tuple(clause for clause in wanted if clause.words), tuple(unwanted))
        if not query.words:
            raise QueryError("The query has no word to look for. Name a thing, such as river.")
        return query

    @property
    def words(self) -> tuple[str, ...]:
        """Each word that carries meaning, wanted or not."""
        return sum(self.wanted + self.unwanted, Clause()).words

    def reworded(self, replacements: dict[str, str]) -> str:
        """Return the text with some words exchanged."""
        return re.sub(
            r"[^\W_]+", lambda word: replacements.get(word[0].casefold(), word[0]), self.text
        )


def _too_long(count: int, unit: str, limit: int) -> QueryError:
    return QueryError(
        f"The query has {count:,} {unit}, and the limit is {limit:,}. Split it into several."
    )
