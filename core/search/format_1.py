"""How layers of format 1 read a query, so that they keep the matches of their release."""

from __future__ import annotations

from dataclasses import replace

from .query import Clause, Query

# Their models' captions say "residential", and their query tables set it apart from "houses".
_CAPTIONS_SAY = dict.fromkeys(["house", "houses", "homes", "housing"], "residential")


def in_their_words(query: Query) -> Query:
    """Return `query`, with each clause also in the words that those captions prefer."""
    return replace(query, wanted=_widened(query.wanted), unwanted=_widened(query.unwanted))


def _widened(clauses: tuple[Clause, ...]) -> tuple[Clause, ...]:
    reworded = (
        Clause(tuple(_CAPTIONS_SAY.get(word, word) for word in clause.tokens))
        for clause in clauses
        if not clause.phrases
    )
    return tuple(dict.fromkeys([*clauses, *reworded]))
