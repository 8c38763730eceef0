"""What people call things in their own language, and the words that join them in a query.

Each file in `languages/` has lines such as `house = Haus, Häuser`. The key is an English phrase,
or a `Role`'s name after an @.
"""

from __future__ import annotations

import re
from enum import Enum
from functools import cache
from pathlib import Path

from ..text import UNSPACED, fold, singular

FOLDER = Path(__file__).with_name("languages")
ENGLISH = "en"
LANGUAGES = {
    ENGLISH: "English",
    "de": "German",
    "fr": "French",
    "es": "Spanish",
    "pt": "Portuguese",
    "it": "Italian",
    "nl": "Dutch",
    "pl": "Polish",
    "ru": "Russian",
    "zh": "Chinese",
    "ja": "Japanese",
}
WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")  # Unspaced scripts go a character at a time.
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_TO_HIRAGANA = {katakana: katakana - 0x60 for katakana in range(ord("ァ"), ord("ヶ") + 1)}

Key = tuple[str, ...]  # A phrase's words, folded and in the singular.


class Role(Enum):
    """What a word does in a query."""

    THING = "thing"
    SKIP = "@skip"  # It asks for nothing, as "the" and "show me" do.
    AND = "@and"
    OR = "@or"
    WITH = "@with"
    WITHOUT = "@without"  # It goes on through "and", which `NOT` does not.
    NOT = "@not"
    NEAR = "@near"
    FAR = "@far"
    WITHIN = "@within"
    BEYOND = "@beyond"
    METRES = "@m"
    KILOMETRES = "@km"
    FEET = "@ft"
    MILES = "@mi"
    # In Japanese and Chinese these follow their object, and `OF` ends what qualifies the subject.
    WITH_AFTER = "@with_after"
    WITHOUT_AFTER = "@without_after"
    NEAR_AFTER = "@near_after"
    FAR_AFTER = "@far_after"
    WITHIN_AFTER = "@within_after"
    OF = "@of"
    # No glossary has these.
    QUOTED = '"'
    MINUS = "-"
    COMMA = ","
    OPEN = "("
    CLOSE = ")"
    NUMBER = "number"
    DISTANCE = "distance"


class Glossary:
    """One language's phrases, and what each means."""

    def __init__(self, language: str) -> None:
        self.meanings: dict[Key, str] = {}  # An English phrase, or a role's name.
        self.things: dict[str, str] = {}  # The English of each thing, by its proper spelling.
        self.homographs: set[Key] = set()  # English words that name a thing in another language.
        other_spellings = {}
        for line in (FOLDER / f"{language}.txt").read_text("utf-8").splitlines():
            meaning, _, phrases = map(str.strip, line.partition("#")[0].partition("="))
            if language == ENGLISH and not meaning.startswith("@"):
                phrases = f"{meaning},{phrases}"
            for phrase in filter(None, map(str.strip, phrases.split(","))):
                if meaning == "@english":
                    self.homographs.add(key_of(phrase))
                    continue
                self.meanings.setdefault(key_of(phrase), meaning)
                if not meaning.startswith("@"):
                    self.things[phrase] = meaning
                if not phrase.isascii():
                    other_spellings[key_of(phrase.lower().translate(_UMLAUTS))] = meaning
                    other_spellings[key_of(phrase.translate(_TO_HIRAGANA))] = meaning
        self.meanings = other_spellings | self.meanings


@cache
def glossary(language: str) -> Glossary:
    """Load one of `LANGUAGES`."""
    return Glossary(language)


def key_of(phrase: str) -> Key:
    """Return the form in which a phrase is looked up."""
    return tuple(map(singular, WORD.findall(fold(phrase))))
