"""What the training captions show of English grammar, for the beam search to keep to."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from ...core.text import ARTICLES, STOP_WORDS, singular
from ...models.folder import EOS

AFTER_NOUN = (EOS, "with", "of")
COUNTERS = ("few", "dozen")  # They take "a" and a plural.
SLIP_SHARE = 0.02  # A use so rare is taken for a slip in the labels.
_TWO_COLOURS = re.compile(r"\b(red|orange|blue) and (\w+) (?=roof)")


def find_modifiers(captions: Sequence[Sequence[str]]) -> list[str]:
    """Return the words that never end a noun phrase, such as "grassy" and "parked"."""
    uses = Counter(word for words in captions for word in words)
    as_noun = Counter(
        word for words in captions for word, then in pairwise([*words, EOS]) if then in AFTER_NOUN
    )
    found = {word for word, count in uses.items() if as_noun[word] <= SLIP_SHARE * count}
    return sorted(word for word in found - STOP_WORDS - {*COUNTERS} if singular(word) == word)


def find_plurals(captions: Sequence[Sequence[str]], modifiers: Sequence[str]) -> list[str]:
    """Return the words that look plural and never take "a", as "crossroads" does."""
    skipped = set(modifiers)
    uses = Counter(word for words in captions for word in words if singular(word) != word)
    after_article = Counter(
        word
        for words in captions
        for before, word in pairwise(word for word in words if word not in skipped)
        if before in ARTICLES
    )
    return sorted(word for word, count in uses.items() if after_article[word] <= SLIP_SHARE * count)


def with_roof_tag_whole(caption: str) -> str:
    """Turn "red and gray roofs" into "gray and red roofs", in which the tag's phrase is found."""
    return _TWO_COLOURS.sub(r"\2 and \1 ", caption)
