"""Words, as captions and queries share them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Container, Iterator, Sequence

STOP_WORDS = frozenset(
    [
        "a",
        "an",
        "and",
        "are",
        "as",
        "at",
        "be",
        "by",
        "can",
        "each",
        "for",
        "from",
        "has",
        "have",
        "here",
        "in",
        "into",
        "is",
        "it",
        "its",
        "of",
        "on",
        "or",
        "other",
        "that",
        "the",
        "their",
        "them",
        "there",
        "these",
        "this",
        "to",
        "we",
        "where",
        "which",
        "while",
        "with",
    ]
)
_COLOURS = """
beige black blue bluish brown brownish colorful copper cream golden gray grayish green greener
greenish grey navy olive orange pink pinkish purple red reddish rusty silver tan teal terracotta
turquoise white whitish yellow yellowing yellowish
"""
COLOURS = frozenset(_COLOURS.split())  # What a caption of a grey chip must not say.


def tokens(text: str) -> list[str]:
    """Split `text` into words, in lower case."""
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())


def words(text: str) -> list[str]:
    """Return the words of `text` that carry meaning."""
    return [word for word in tokens(text) if word not in STOP_WORDS]


def stems(text: str) -> str:
    """Return `text` with each word in the singular, which is how phrases are compared."""
    return " ".join(map(singular, tokens(text)))


def longest_phrases(
    text: Sequence[str], known: Container[tuple[str, ...]], max_words: int
) -> Iterator[list[str]]:
    """Cut words into the longest phrases whose singulars are `known`, and else single words."""
    singulars, start = tuple(map(singular, text)), 0
    while start < len(text):
        ends = range(min(start + max_words, len(text)), start + 1, -1)
        end = next((end for end in ends if singulars[start:end] in known), start + 1)
        yield list(text[start:end])
        start = end


def singular(word: str) -> str:
    """Return one form for a noun and its regular plural. It need not be a word itself."""
    if len(word) > 4 and word.endswith("ies"):
        return word[:-3] + "y"
    if word.endswith(("sses", "shes", "ches", "xes")):
        return word[:-2]
    if len(word) > 3 and word.endswith("s") and not word.endswith(("ss", "us")):
        return word[:-1]
    return word
