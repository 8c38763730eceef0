"""Turns what the user typed, in any of the glossaries' languages, into English tokens."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ..text import STOP_WORDS, UNSPACED, fold, singular
from .glossary import ENGLISH, LANGUAGES, WORD, Key, Role, glossary, key_of
from .index import SearchIndex

MAX_PHRASE = 12  # Words, or characters of an unspaced script.
_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("“”„«»「」", '"') | dict.fromkeys("−–", "-") | dict.fromkeys("、;", ",")
)
_NUMBER = r"[0-9]+(?:[.,][0-9]+| [0-9]{3}(?![0-9]))*"
_PIECE = re.compile(
    r'"[^"]*"?'  # A quote left open runs to the end.
    r'|(?<![^\s(])-(?=[\w"])|[(),|&]'
    rf"|{_NUMBER}(?=(?:k?m|ft|mi|к?м)?(?:\b|[{UNSPACED}]))|{WORD.pattern}"
)
_SIGNS = {role.value: role for role in (Role.MINUS, Role.COMMA, Role.OPEN, Role.CLOSE)}
_SIGNS |= {"|": Role.OR, "&": Role.AND}
# How far a word shows that the query is in the language that has it.
_THING, _GRAMMAR, _ANY_ENGLISH = 1.0, 0.75, 0.5


class Token(NamedTuple):
    """A word, a phrase or a sign of a query."""

    role: Role
    typed: str  # Folded.
    english: str = ""  # Only a thing has one.
    evidence: float = 0  # That the query is in the language that it was read in.
    is_english: bool = True
    metres: float = 0  # Only a distance has any.

    @property
    def is_vague(self) -> bool:
        """Whether it is an English word that no tag or glossary has."""
        return self.evidence == _ANY_ENGLISH


class Vocabulary:
    """The English that some layers know."""

    def __init__(self, indexes: Sequence[SearchIndex] = ()) -> None:
        self._tables = {index.table for index in indexes if index.table}
        tags = [tag for index in indexes for tag in index.tag_set.tags]
        self.synonyms = {key_of(phrase) for tag in tags for phrase in tag.synonyms}
        self.phrases = {key_of(phrase) for tag in tags for phrase in tag.narrower}
        self.phrases.update(*(table.phrases for table in self._tables))

    def plainest(self, english: str) -> str:
        """Return the usual name of a thing. One that a model has as a tag stays as it is."""
        key = key_of(english)
        usual = english if key in self.synonyms else glossary(ENGLISH).meanings.get(key, english)
        return english if usual.startswith("@") else usual

    def has_meaning(self, word: str) -> bool:
        """Tell whether a query table has the word."""
        return any(table.vector(word) is not None for table in self._tables)


def translate(text: str, vocabulary: Vocabulary, preferred: str) -> tuple[list[Token], str]:
    """Return the tokens of `text`, and the language that explains most of it.

    Between languages that explain as much, the `preferred` one wins, and then English.
    """
    pieces = _PIECE.findall(fold(text).translate(_TYPOGRAPHY))
    order = [*dict.fromkeys(code for code in (preferred, *LANGUAGES) if code in LANGUAGES)]
    first = [*_read(pieces, vocabulary, order[:1])]
    if all(token.evidence >= _GRAMMAR for token in first) and _evidence(first):
        return first, order[0]  # So the other glossaries need not be loaded.
    best = max(order, key=lambda language: _evidence([*_read(pieces, vocabulary, [language])]))
    return [*_read(pieces, vocabulary, [*dict.fromkeys([best, ENGLISH, *order])])], best


def _evidence(tokens: Collection[Token]) -> float:
    """Weigh a reading, which is worth nothing unless it finds a thing or leaves a word over."""
    things = [token for token in tokens if token.role in (Role.THING, Role.QUOTED)]
    weights = (token.evidence * len(token.typed.split()) for token in tokens)
    return sum(weights) if things else 0


def _read(pieces: list[str], vocabulary: Vocabulary, languages: Sequence[str]) -> Iterator[Token]:
    """Take the longest known phrase each time, from the first of `languages` that has one."""
    keys, start = tuple(map(singular, pieces)), 0
    while start < len(pieces):
        ahead = slice(start, start + MAX_PHRASE)
        phrases = (_phrase(pieces[ahead], keys[ahead], vocabulary, code) for code in languages)
        token = _sign(pieces[start]) or next(filter(None, phrases), None)
        token = token or Token(Role.THING, pieces[start], pieces[start])
        yield token
        start += 1 if token.role in (Role.QUOTED, Role.NUMBER) else len(token.typed.split())


def _sign(piece: str) -> Token | None:
    if piece.startswith('"'):
        return Token(Role.QUOTED, " ".join(WORD.findall(piece)), evidence=_GRAMMAR)
    if re.fullmatch(_NUMBER, piece):
        return Token(Role.NUMBER, piece, piece, _GRAMMAR)
    return Token(_SIGNS[piece], piece, evidence=_GRAMMAR) if piece in _SIGNS else None


def _phrase(
    pieces: Sequence[str], keys: Key, vocabulary: Vocabulary, language: str
) -> Token | None:
    """Return the longest phrase of one language that the pieces start with."""
    meanings, is_english = glossary(language).meanings, language == ENGLISH
    for length in range(len(keys), 0, -1):
        key, typed = keys[:length], " ".join(pieces[:length])
        meaning = meanings.get(key) or (typed if is_english and key in vocabulary.phrases else "")
        if is_english and key in vocabulary.synonyms:
            meaning = typed
        if meaning.startswith("@"):
            return Token(Role(meaning), typed, evidence=_GRAMMAR)
        if meaning:
            return Token(Role.THING, typed, vocabulary.plainest(meaning), _THING, is_english)
    return _other_english(pieces[0], vocabulary) if is_english else None


def _other_english(word: str, vocabulary: Vocabulary) -> Token | None:
    if word in STOP_WORDS:
        return Token(Role.SKIP, word, evidence=_GRAMMAR)
    if (singular(word),) in glossary(ENGLISH).homographs:
        return Token(Role.THING, word, word, _THING)
    return Token(Role.THING, word, word, _ANY_ENGLISH) if vocabulary.has_meaning(word) else None
