"""Finds the word that a typo was meant to be."""

from __future__ import annotations

from collections.abc import Sequence
from difflib import get_close_matches

from ..text import words
from .index import SearchIndex


def nearest_word(typo: str, indexes: Sequence[SearchIndex]) -> str | None:
    """Return a word that the user may have meant, or is still typing. The layer's own go first."""
    synonyms = (text for index in indexes for tag in index.tag_set.tags for text in tag.synonyms)
    likely = sorted(
        {word for index in indexes for word in index.caption_words}.union(*map(words, synonyms))
    )
    completions = [word for word in likely if word.startswith(typo)]
    if close := completions or get_close_matches(typo, likely, 1, cutoff=0.75):
        return close[0]
    known = next((index.table.words for index in indexes if index.table), ())
    alike = [
        word
        for word in known
        if word[0] == typo[0] and abs(len(word) - len(typo)) <= 2 and "_" not in word
    ]
    return next(iter(get_close_matches(typo, alike, 1, cutoff=0.8)), None)
