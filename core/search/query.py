"""The query language: things joined by and, or, with, without, near, quotes and a minus."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from ..errors import QueryError
from ..text import words
from .conditions import AllOf, AnyOf, Condition, Near, Not
from .glossary import ENGLISH, Role
from .translation import Token, Vocabulary, translate
from .word_order import NOUNS, PLACES, in_english_order

MAX_CHARACTERS, MAX_WORDS, MAX_BRACKETS, MAX_PLACES = 20_000, 1_000, 10, 20
NEAR_M, FAR_M = 50, 500  # Between the edges of two tiles, where the query gives no distance.
_DENIALS = Role.WITHOUT, Role.NOT
_PREPOSITIONS = Role.WITH, *_DENIALS, *PLACES

ReadThings = Callable[[Sequence[Token]], Condition]  # Gives adjacent words their meaning.


@dataclass(frozen=True)
class Query:
    """What the user typed, in English. Each layer makes a `Condition` of it by its own tags."""

    text: str
    language: str
    tokens: tuple[Token, ...]

    @classmethod
    def parse(cls, text: str, vocabulary: Vocabulary, language: str = ENGLISH) -> Query:
        """Read a query. Raises `QueryError` if it asks for nothing, or too much.

        `language` is the user's, which decides where a word means two things.
        """
        _check_limit(len(text), "characters", MAX_CHARACTERS)
        _check_limit(len(words(text)), "words", MAX_WORDS)
        translated, language = translate(text, vocabulary, language)
        tokens = tuple(token for token in in_english_order(translated) if _counts(token))
        _check_limit(sum(token.role is Role.THING for token in tokens), "words", MAX_WORDS)
        _check_limit(sum(token.role in PLACES for token in tokens), "distances", MAX_PLACES)
        if not any(token.role in NOUNS for token in tokens):
            raise QueryError("The query has no word to look for. Name a thing, such as river.")
        return cls(text, language, tokens)

    @property
    def is_translated(self) -> bool:
        """Whether it names a thing in another language than English."""
        foreign = (token for token in self.tokens if not token.is_english)
        return self.language != ENGLISH and any(token.english != token.typed for token in foreign)

    @property
    def has_distance(self) -> bool:
        """Whether it looks at the tiles around."""
        return any(token.role in PLACES for token in self.tokens)

    def condition(self, read_things: ReadThings) -> Condition:
        """Return what a tile must satisfy. A word after a minus counts against the whole."""
        kept, excluded = [], []
        for before, token in zip((None, *self.tokens), self.tokens):
            if before and before.role is Role.MINUS and token.role in NOUNS:
                excluded.append(Not(read_things([token])))
            elif token.role is not Role.MINUS:
                kept.append(token)
        return AllOf.of([*_Parser(kept, read_things).whole(), *excluded])


def _counts(token: Token) -> bool:
    return token.role is not Role.QUOTED or bool(words(token.typed))


def _check_limit(count: int, unit: str, limit: int) -> None:
    if count > limit:
        raise QueryError(
            f"The query has {count:,} {unit}, and the limit is {limit:,}. Split it into several."
        )


class _Parser:
    """Reads by recursive descent. It refuses nothing but deep brackets: people type half a query.

    alternatives = clause {"or" clause}
    clause       = {subjects | preposition objects}
    subjects     = atom {["and"] atom} {"or" subjects}
    objects      = atom {("or" | "and") atom}
    atom         = adjacent words | quoted phrase | "(" alternatives ")"

    Each rule returns the conditions that must all hold, which may be none.
    """

    def __init__(self, tokens: Sequence[Token], read_things: ReadThings) -> None:
        self._read_things, self._depth = read_things, 0
        self._tokens: deque[Token] = deque()
        for before, token in zip((None, *tokens), tokens):  # A skipped word only parts two things.
            if token.role is not Role.SKIP or (before and before.role is Role.THING):
                self._tokens.append(token)

    def whole(self) -> list[Condition]:
        conditions = self._alternatives()
        while self._take(Role.CLOSE):  # It was never opened.
            conditions += self._alternatives()
        return conditions

    def _alternatives(self) -> list[Condition]:
        clauses = [self._clause()]
        while self._take(Role.OR):
            clauses.append(self._clause())
        return _any_of(clauses)

    def _clause(self) -> list[Condition]:
        conditions = []
        while self._tokens and not self._sees(Role.OR, Role.CLOSE):
            if self._sees(*_PREPOSITIONS):
                conditions += self._qualifiers()
            elif not self._take(Role.AND, Role.OF):
                conditions += self._subjects()
        return conditions

    def _subjects(self) -> list[Condition]:
        choices: list[list[Condition]] = [[]]
        while self._sees(*NOUNS, Role.OPEN):
            choices[-1] += self._atom()
            if self._take_before_atom(Role.OR):
                choices.append([])
            self._take_before_atom(Role.AND)
        return _any_of(choices)

    def _qualifiers(self) -> list[Condition]:
        """Read "with a pool or near water" as one choice."""
        choices = [self._qualifier()]
        while self._sees(Role.OR) and self._role(1) in _PREPOSITIONS:
            self._tokens.popleft()
            choices.append(self._qualifier())
        return _any_of(choices)

    def _qualifier(self) -> list[Condition]:
        prepositions = []
        while token := self._take(*_PREPOSITIONS):
            prepositions.append(token)
        roles = {token.role for token in prepositions}
        objects = self._objects(roles)
        while Role.NOT not in roles and self._take_before_atom(Role.AND):
            objects += self._objects(roles)
        if roles & {*PLACES}:
            given = (token.metres for token in prepositions if token.role is Role.DISTANCE)
            distance_m = next(given, FAR_M if Role.FAR in roles else NEAR_M)
            objects = [Near(landmark, distance_m) for landmark in objects]
        denied = bool(roles & {*_DENIALS}) != (Role.FAR in roles)
        return [*map(Not, objects)] if denied else objects

    def _objects(self, prepositions: set[Role]) -> list[Condition]:
        """Stop at the "or" of "houses with a pool or flats with parking", which repeats "with"."""
        choices = [self._atom()]
        while self._sees(Role.OR):
            later = (token.role for token in islice(self._tokens, 1, None))
            after_atom = next((role for role in later if role not in (*NOUNS, Role.SKIP)), None)
            if after_atom in prepositions or not self._take_before_atom(Role.OR):
                break
            choices.append(self._atom())
        return _any_of(choices)

    def _atom(self) -> list[Condition]:
        if self._take(Role.OPEN):
            self._depth += 1
            _check_limit(self._depth, "levels of brackets", MAX_BRACKETS)
            inner = self._alternatives()
            self._take(Role.CLOSE)
            self._depth -= 1
            return inner
        if quoted := self._take(Role.QUOTED):
            return [self._read_things([quoted])]
        adjacent = []
        while token := self._take(Role.THING, Role.SKIP):
            adjacent.append(token)
        return [self._read_things(adjacent)] if adjacent else []

    def _role(self, ahead: int = 0) -> Role | None:
        return self._tokens[ahead].role if ahead < len(self._tokens) else None

    def _sees(self, *roles: Role) -> bool:
        return self._role() in roles

    def _take(self, *roles: Role) -> Token | None:
        return self._tokens.popleft() if self._sees(*roles) else None

    def _take_before_atom(self, joiner: Role) -> bool:
        """Take a joining word, and any repeats of it, if an atom follows."""
        while self._sees(joiner) and self._role(1) is joiner:
            self._tokens.popleft()
        return self._role(1) in (*NOUNS, Role.OPEN) and bool(self._take(joiner))


def _any_of(choices: Sequence[Sequence[Condition]]) -> list[Condition]:
    given = [AllOf.of(choice) for choice in choices if choice]
    return [AnyOf.of(given)] if given else []
