"""Finds the word that the user is typing, or that a typo was meant to be."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from itertools import islice

from ..text import STOP_WORDS, fold, singular, tokens
from .glossary import ENGLISH, LANGUAGES, Role, glossary
from .index import SearchIndex
from .query import Query

MAX_CHECKED = 5  # Words of a query. Each takes a search of the glossaries.
TYPO, NEAR_MISS = 0.8, 0.86  # How alike the word meant must be: to no word, and to a rare one.
SHORTEST = 3  # Letters of a word that is worth correcting.
MAX_OFFERS = 8


def unknown_words(query: Query, indexes: Sequence[SearchIndex]) -> list[str]:
    """Return the words that name no tag, have no meaning and are in no caption."""
    things = [token for token in query.tokens if token.role is Role.THING and not token.evidence]
    typed = dict.fromkeys(token.typed for token in things)
    return [word for word in typed if not any(index.knows(word) for index in indexes)]


def suggestion(query: Query, unknown: Sequence[str], indexes: Sequence[SearchIndex]) -> str:
    """Return the query without its typos, or "" if it seems to have none."""
    # "Forrest" has a meaning, but hardly the one that was wanted.
    vague = (token.typed for token in query.tokens if token.is_vague)
    suspects = [word for word in dict.fromkeys([*unknown, *vague]) if len(word) >= SHORTEST]
    nearest = {
        word: _nearest_known(word, indexes, query.language)
        if word in unknown
        else _nearest_tag(word, indexes)
        for word in suspects[:MAX_CHECKED]
    }
    mended = re.sub(r"[^\W_]+", lambda word: nearest.get(fold(word[0])) or word[0], query.text)
    return mended if mended != query.text else ""


def completions(indexes: Sequence[SearchIndex], language: str) -> list[str]:
    """List what a user may be typing: the tags, the captions' words, and then the glossaries'."""
    names = [phrase for index in indexes for tag in index.tag_set.tags for phrase in tag.synonyms]
    names += [word for index in indexes for word, _ in index.captions.words().most_common()]
    for code in dict.fromkeys([language, ENGLISH]):
        names += glossary(code).things if code in LANGUAGES else []
    return [name for name in dict.fromkeys(names) if name not in STOP_WORDS]


def complete(text: str, names: Sequence[str]) -> list[str]:
    """Return `text` with its last word or two finished as one of `names`, in a few ways."""
    starts = [word.start() for word in re.finditer(r"[^\W_]+", text)][-2:]
    endings = [(text[:start], fold(text[start:])) for start in starts]
    finished = (
        before + name
        for before, ending in endings
        for name in names
        if fold(name).startswith(ending)
    )
    offers = [*dict.fromkeys(islice(finished, MAX_OFFERS))] if text[-1:].isalpha() else []
    return [] if fold(text) in map(fold, offers) else offers  # A whole word needs no help.


def _nearest_tag(word: str, indexes: Sequence[SearchIndex]) -> str | None:
    tags = (tag for index in indexes for tag in index.tag_set.tags)
    names = {name for tag in tags for phrase in tag.synonyms for name in tokens(phrase)}
    if singular(word) in map(singular, names) or not (
        meant := _closest(singular(word), names, NEAR_MISS)
    ):
        return None
    return None if any(word in index.captions.words() for index in indexes) else meant


def _nearest_known(word: str, indexes: Sequence[SearchIndex], language: str) -> str | None:
    likely = [part for name in completions(indexes, language) for part in name.split()]
    foreign = (name for code in LANGUAGES for name in glossary(code).things)
    known = (known for index in indexes[:1] if index.table for known in index.table.words)
    return (
        next((name for name in likely if fold(name).startswith(word)), None)
        or _closest(word, likely, TYPO)
        or _closest(word, foreign, NEAR_MISS)
        or _closest(
            word, (name for name in known if tokens(name) == [name]), (TYPO + NEAR_MISS) / 2
        )
    )


def _closest(word: str, names: Iterable[str], cutoff: float) -> str | None:
    alike = {fold(name): name for name in names if abs(len(name) - len(word)) <= 2}
    swapped = (word[:at] + word[at + 1] + word[at] + word[at + 2 :] for at in range(len(word) - 1))
    found = [*filter(alike.__contains__, swapped)] or get_close_matches(word, alike, 1, cutoff)
    return alike[found[0]] if found else None
