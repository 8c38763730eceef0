"""Search by words or by example, over one layer or several. Every front end calls this."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..errors import QueryError
from ..geometry import Area
from ..layer.store import Record
from .index import CUT, NO_MATCH, TileIndex
from .query import Query

COUNTER_WEIGHT = 0.4  # How far counter-examples push the search away from themselves.
UNRELATED_LIKENESS = 0.3  # The cosine between two tiles that scores 0.


@dataclass(frozen=True)
class Hit:
    """A tile that a search found."""

    index: TileIndex
    row: int
    score: float | None = None  # From 0 to 1. A tile that was listed, not found, has none.

    @property
    def record(self) -> Record:
        """The tile's footprint and fields as they now stand."""
        return self.index.tiles.record(self.row)


@dataclass(frozen=True)
class Scope:
    """Where to look, and how much to return."""

    indexes: Sequence[TileIndex]
    areas: Mapping[TileIndex, Area] = field(default_factory=dict)  # Each in its layer's CRS.
    cut: float = CUT
    top: int | None = None  # This many best tiles, whatever the cut.


@dataclass(frozen=True, eq=False)
class Results:
    """The hits, best first. They stay as arrays until read, since there may be a million."""

    indexes: Sequence[TileIndex] = ()
    layers: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    scores: np.ndarray | None = None
    notices: Sequence[str] = ()
    suggestion: str = ""  # The query with its typos mended.

    @classmethod
    def listing(cls, rows: Mapping[TileIndex, np.ndarray]) -> Results:
        """Chosen tiles, with no scores."""
        layers = np.repeat(np.arange(len(rows)), [len(part) for part in rows.values()])
        return cls(list(rows), layers, np.concatenate(list(rows.values()))) if rows else cls()

    @classmethod
    def all_of(cls, indexes: Sequence[TileIndex]) -> Results:
        """Every tile of some layers, with no scores."""
        return cls.listing({index: np.arange(len(index.tiles)) for index in indexes})

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rank: int) -> Hit:
        score = None if self.scores is None else round(float(self.scores[rank]), 4)
        return Hit(self.indexes[self.layers[rank]], int(self.rows[rank]), score)

    def __iter__(self) -> Iterator[Hit]:
        return map(self.__getitem__, range(len(self)))


def search(text: str, scope: Scope) -> Results:
    """The tiles that match a query. Raises `QueryError` if it asks for nothing."""
    query = Query.parse(text)
    notices = [
        f"The model that made {index.tiles.path.name} is not here, so only caption words count."
        for index in scope.indexes
        if index.table is None
    ]
    unknown = [word for word in query.words if not any(i.knows(word) for i in scope.indexes)]
    if unknown and any(index.table for index in scope.indexes):
        notices.append("The model does not know " + ", ".join(f'"{w}"' for w in unknown) + ".")
    mended = {word: fix for word in unknown if (fix := _nearest_word(word, scope.indexes))}
    ranked = _rank([_score(index, query) for index in scope.indexes], scope)
    return Results(scope.indexes, *ranked, notices, query.reworded(mended) if mended else "")


def more_like(examples: Sequence[Hit], counter: Sequence[Hit], scope: Scope) -> Results:
    """The tiles that look like `examples`, and more like them than like any of `counter`."""
    if not examples:
        raise QueryError("There is no example to compare with. Choose one or more tiles first.")
    space = examples[0].index.space
    if any(hit.index.space != space for hit in [*examples, *counter]):
        raise QueryError("The examples come from different models. Choose tiles of one model.")
    like = np.array([hit.index.embeddings[hit.row] for hit in examples])
    unlike = np.array([hit.index.embeddings[hit.row] for hit in counter])

    def score(index: TileIndex) -> np.ndarray:
        if index.space != space or not index.embeddings.size:
            return np.full(len(index.tiles), NO_MATCH)
        likeness = (index.embeddings @ like.T).max(1)
        if counter:
            against = (index.embeddings @ unlike.T).max(1)
            pushed = likeness - COUNTER_WEIGHT * (against - like.dot(unlike.T).max()).clip(0)
            likeness = np.where(against < likeness, pushed, NO_MATCH)
        return (likeness - UNRELATED_LIKENESS) / (1 - UNRELATED_LIKENESS)

    notices = [
        f"{index.tiles.path.name} was made by another model, and is left out."
        for index in scope.indexes
        if index.space != space
    ]
    return Results(scope.indexes, *_rank([*map(score, scope.indexes)], scope), notices)


def _score(index: TileIndex, query: Query) -> np.ndarray:
    wanted = [index.score(it) for clause in query.wanted for it in clause.readings()]
    scores = np.max(wanted, axis=0) if wanted else np.ones(len(index.tiles))
    for clause in (it for unwanted in query.unwanted for it in unwanted.readings()):
        against = index.score(clause)
        shown = against > NO_MATCH if clause.phrases else index.says(clause) | (against >= CUT)
        scores[shown] = NO_MATCH
    return scores


def _rank(scores: list[np.ndarray], scope: Scope) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The layer, row and score of each tile to return, best first."""
    kept = {}
    for index, score in zip(scope.indexes, scores):
        rows = np.flatnonzero(
            index.captioned & (score > NO_MATCH if scope.top else score >= scope.cut)
        )
        if area := scope.areas.get(index):
            rows = rows[area.touches(index.tiles.bounds[rows])]
        kept[index] = rows
    found = Results.listing(kept)
    flat = np.concatenate([[], *(score[rows] for score, rows in zip(scores, kept.values()))])
    best = np.arange(len(flat))
    if scope.top and scope.top < len(flat):
        best = np.flatnonzero(flat >= np.partition(flat, -scope.top)[-scope.top])
    order = best[np.argsort(-flat[best], kind="stable")][: scope.top]
    return found.layers[order], found.rows[order], flat[order].clip(0, 1)


def _nearest_word(typo: str, indexes: Sequence[TileIndex]) -> str | None:
    """A word that the user may have meant, or is still typing. Those in captions come first."""
    said = sorted({word for index in indexes for word in index.caption_words})
    begun = [word for word in said if word.startswith(typo)]
    if close := begun or difflib.get_close_matches(typo, said, 1, cutoff=0.75):
        return close[0]
    known = next((index.table.words for index in indexes if index.table), ())
    alike = [word for word in known if word[0] == typo[0] and abs(len(word) - len(typo)) <= 2]
    return next(iter(difflib.get_close_matches(typo, alike, 1, cutoff=0.8)), None)
