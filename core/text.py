"""Words, as captions and queries share them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Container, Iterator, Sequence

_STOP_WORDS = """
a an and are as at be by can each for from has have here in into is it its of on or other that the
their them there these this to we where which while with
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())
ARTICLES = frozenset({"a", "an"})
_COLOURS = """
beige black blue bluish brown brownish colorful copper cream golden gray grayish green greener
greenish grey navy olive orange pink pinkish purple red reddish rusty silver tan teal terracotta
turquoise white whitish yellow yellowing yellowish
"""
COLOURS = frozenset(_COLOURS.split())  # What a caption of a grey chip must not say.
# What a caption says is absent, as in "grass, with no trees" or "not a river but a road".
DENIAL = r"(?i)\b(no|not|without)\b.*?(?=[,;.]|\b(but|just|only|beside|near)\b|$)"
UNSPACED = "\u3005\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff"  # Kana and Han: no gaps between words.
_ACCENT = re.compile("[\u0300-\u036f]")
_LIGATURES_AND_STROKES = str.maketrans({"œ": "oe", "æ": "ae", "ł": "l", "ø": "o"})


def fold(text: str) -> str:
    """Return `text` in lower case and without accents, as search compares it."""
    if text.isascii():
        return text.lower()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return unicodedata.normalize("NFC", bare).translate(_LIGATURES_AND_STROKES)


def tokens(text: str) -> list[str]:
    """Split `text` into words, in lower case."""
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())


def words(text: str) -> list[str]:
    """Return the words of `text` that carry meaning."""
    return [word for word in tokens(text) if word not in STOP_WORDS]


def stems(phrase: str) -> tuple[str, ...]:
    """Return a phrase's words, each in the singular."""
    return tuple(map(singular, tokens(phrase)))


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
