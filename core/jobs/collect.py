"""Find all the tiles that show one thing, with a ranking that learns from yes and no marks."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from ..backend import Backend
from ..errors import QueryError
from ..export.batch import Framing
from ..feedback import SILENT, Feedback
from ..geometry import Area
from ..layer.collection import (
    NOWHERE,
    Collection,
    Mark,
    place,
    read_collections,
    write_collections,
)
from ..layer.hits import Hit, Hits
from ..layer.replacement import Destination
from ..layer.selection import Example, Selection
from ..layer.tile_layer import TileLayer
from ..search.blocks import byte_rows
from ..search.learning import Estimate, Examples, Learner, Prior
from .export import layer_to_export
from .select import select

MAX_NAME = 100  # Characters.
OFFERED = 20  # Tiles, unless the user asks for another number.
MIN_MARKS = 10  # Before so many, only a tag's own chances can say how many tiles are left.


@dataclass(frozen=True)
class Changes:
    """What to save in a collection."""

    query: str | None = None  # New words to start from.
    yes: Sequence[Example] = ()
    no: Sequence[Example] = ()
    unmark: Sequence[Example] = ()
    source: TileLayer | None = None  # Its collection of the same name is taken over.


@dataclass(frozen=True, eq=False)
class CollectSummary:
    """How a collection stands in one layer. As text, it is what the front ends show."""

    name: str
    query: str
    offered: Hits  # The unmarked tiles that are most worth a look. A score is a chance.
    found: Hits  # The tiles marked yes, and those marked no, in the order of their marking.
    dismissed: Hits
    elsewhere: int  # Marks that fit no tile of the layer.
    left: Estimate | None  # How many unmarked tiles show the thing, once that can be told.

    def __str__(self) -> str:
        lines = [f"{self.name}: {len(self.found):,} found, {len(self.dismissed):,} marked no."]
        if self.left is None:
            lines.append(f"Mark {MIN_MARKS} tiles, some of them no, to learn how many are left.")
        elif self.left.high == 0:
            lines.append("Probably none is left.")
        else:
            count, low, high = (f"{number:,}" for number in self.left)
            lines.append(f"Probably {count} more ({low} to {high}).")
        if self.elsewhere:
            lines.append(f"Marks on other ground or imagery: {self.elsewhere:,}.")
        return " ".join(lines)


def collect(
    backend: Backend,
    layer: TileLayer,
    name: str,
    changes: Changes,
    *,
    top: int = OFFERED,
    area: Area | None = None,
    feedback: Feedback = SILENT,
) -> CollectSummary:
    """Save `changes` in the collection `name`, which is made if it is new, and rank the rest."""
    Selection(name, top=top, area=area)  # Bad input is refused before anything is saved.
    collection = save(backend, layer, name, changes, feedback)
    return rank(backend, layer, collection, top=top, area=area, feedback=feedback)


def save(
    backend: Backend, layer: TileLayer, name: str, changes: Changes, feedback: Feedback = SILENT
) -> Collection:
    """Save all of `changes` or none, and return the collection.

    A new one that is given no words and no example starts from its name.
    """
    name, saved = _tidy(name), read_collections(layer)
    if changes == Changes() and (unchanged := _named(saved, name)):
        return unchanged  # So a file that is read-only, or being captioned, can be looked at.
    yes, no, unmark = (
        _marks(backend, layer, tiles, is_yes)
        for tiles, is_yes in ((changes.yes, True), (changes.no, False), (changes.unmark, False))
    )
    _check_distinct(yes, no, unmark)
    taken = _taken_from(changes.source, name) if changes.source else Collection(name)
    with _changing(backend, layer) as collections:
        earlier = _named(collections, name)
        old = earlier or Collection(name)
        query = old.query or taken.query if changes.query is None else _plain(changes.query)
        marks = _merged(layer, old.marks, taken.marks, [*yes, *no], unmark)
        is_starting = not earlier or changes.query is not None
        if is_starting and not (query or any(mark.is_yes for mark in marks)):
            query = name
        if query and query != old.query:
            select(backend, [layer], Selection(query, top=1))  # It refuses what it cannot read.
        new = Collection(old.name, query, marks)
        collections[:] = [*(other for other in collections if other is not earlier), new]
    if not earlier:
        start = f'the words "{query}"' if query else "its examples"
        feedback.notice(f"Started the collection {name} from {start}.")
    return new


def delete(backend: Backend, layer: TileLayer, name: str) -> None:
    """Remove a collection and all its marks."""
    with _changing(backend, layer) as collections:
        collections.remove(_require(collections, name, layer))


def rank(
    backend: Backend,
    layer: TileLayer,
    collection: Collection,
    *,
    top: int = OFFERED,
    area: Area | None = None,
    feedback: Feedback = SILENT,
) -> CollectSummary:
    """Learn from all of a collection's marks, and sum up the tiles within `area`."""
    within = select(backend, [layer], Selection(area=area), feedback)
    positions, is_yes = _placed(collection, layer)
    learner = _learn(backend, layer, collection, positions, feedback)
    is_open = layer.index.has_caption[within.positions] & ~np.isin(within.positions, positions)
    unmarked = within.positions[is_open & np.isfinite(layer.bounds[within.positions, 0])]
    chances = learner.chances[unmarked]
    best = np.argpartition(-chances, top)[:top] if top < len(chances) else np.arange(len(chances))
    best = best[np.lexsort([best, -chances[best]])]
    is_known = learner.prior.is_calibrated or (len(is_yes) >= MIN_MARKS and not is_yes.all())
    is_within = np.isin(positions, within.positions)
    return CollectSummary(
        collection.name,
        collection.query,
        offered=replace(_at(within, unmarked[best], collection.name), scores=chances[best]),
        found=_at(within, positions[is_within & is_yes], collection.name),
        dismissed=_at(within, positions[is_within & ~is_yes], collection.name),
        elsewhere=int((positions == NOWHERE).sum()),
        left=learner.count(unmarked) if is_known or not len(unmarked) else None,
    )


def members(backend: Backend, hits: Hits, name: str, title: str = "") -> tuple[Hits, Framing]:
    """Return those of some listed tiles that are marked yes in `name`, and words for a report."""
    if hits.scores is not None:
        raise QueryError("Both a query and a collection were given. Give only one.")
    layer = layer_to_export(hits)
    summary = rank(backend, layer, _require(read_collections(layer), name, layer), area=hits.area)
    if not (found := hits.take(np.flatnonzero(np.isin(hits.positions, summary.found.positions)))):
        raise QueryError(f"None of these tiles is marked yes in {summary.name}. Mark some first.")
    start = f'the words "{summary.query}"' if summary.query else "examples"
    method = (
        f"The tiles that were marked yes. They were offered by a ranking that began from {start}, "
        "and learnt from each mark. The range of those that are left is a 90% interval."
    )
    question = f"Which tiles show {summary.name}?"
    framing = Framing(title or summary.name, question, str(summary), method={"Collection": method})
    return replace(found, query=summary.name), framing


def collection_chances(backend: Backend, layer: TileLayer) -> dict[str, np.ndarray]:
    """Return each tile's chance of being in each saved collection. A mark makes it 1 or 0."""
    by_name = {}
    for collection in read_collections(layer):
        positions, is_yes = _placed(collection, layer)
        chances = _learn(backend, layer, collection, positions, SILENT).chances
        chances[~layer.index.has_caption] = 0
        chances[positions[positions != NOWHERE]] = is_yes[positions != NOWHERE]
        by_name[collection.name] = chances
    return by_name


def read_prior(
    backend: Backend, layer: TileLayer, query: str, feedback: Feedback = SILENT
) -> Prior:
    """Return what a query, which may be empty, says of each tile."""
    scores = np.zeros(len(layer))
    if not query:
        return Prior.of_ranking(scores)
    hits = select(backend, [layer], Selection(query, top=max(1, len(layer))), feedback)
    scores[hits.positions] = hits.scores
    if all(condition.is_chance for condition in hits.conditions):
        return Prior.of_chances(scores, is_calibrated=hits.expected is not None)
    return Prior.of_ranking(scores)


def _plain(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFC", text).split())
    if {"Cc", "Cs"} & {*map(unicodedata.category, text)}:
        raise QueryError(f"{text[:MAX_NAME]!a} holds a character that is not text. Type it again.")
    return text


def _tidy(name: str) -> str:
    if not 0 < len(name := _plain(name)) <= MAX_NAME:
        raise QueryError(f"A collection's name has 1 to {MAX_NAME} characters. Give such a name.")
    return name


def _named(collections: Sequence[Collection], name: str) -> Collection | None:
    wanted = _tidy(name).casefold()
    return next((each for each in collections if each.name.casefold() == wanted), None)


def _require(collections: Sequence[Collection], name: str, layer: TileLayer) -> Collection:
    if collection := _named(collections, name):
        return collection
    names = ", ".join(each.name for each in collections)
    remedy = f"Choose from: {names}." if names else "Collect some tiles in it first."
    raise QueryError(f"{layer.path.name} has no collection called {_tidy(name)}. {remedy}")


@contextmanager
def _changing(backend: Backend, layer: TileLayer) -> Iterator[list[Collection]]:
    """Yield the collections, and save what is done to that list. No other job comes between."""
    with Destination(layer.path, False, backend.open_store).claiming():
        collections = read_collections(layer)
        yield collections
        write_collections(layer, collections)


def _marks(
    backend: Backend, layer: TileLayer, tiles: Sequence[Example], is_yes: bool
) -> list[Mark]:
    hits = [tile for tile in tiles if isinstance(tile, Hit)]
    if tile_ids := tuple(str(tile).strip() for tile in tiles if not isinstance(tile, Hit)):
        hits += select(backend, [layer], Selection(tile_ids=tile_ids))
    return [Mark.of(hit, is_yes) for hit in hits]


def _check_distinct(*groups: Sequence[Mark]) -> None:
    seen: set[object] = set()
    for marks in groups:
        if twice := [mark for mark in marks if mark.ground in seen]:
            raise QueryError(f"The tile {twice[0].tile_id} was given two marks. Give it one.")
        seen.update(mark.ground for mark in marks)


def _taken_from(source: TileLayer, name: str) -> Collection:
    collection = _require(read_collections(source), name, source)
    return replace(collection, marks=_merged(source, collection.marks, (), (), ()))


def _merged(
    layer: TileLayer,
    own: Sequence[Mark],
    taken: Sequence[Mark],
    given: Sequence[Mark],
    unmarked: Sequence[Mark],
) -> tuple[Mark, ...]:
    """Return one mark for each tile, with the embedding that the tile now has.

    What is `given` stands above all else, and a tile's `own` mark above one that is `taken` over.
    """
    merged: dict[object, Mark] = {}
    places = iter(place([*own, *taken, *given, *unmarked], layer).tolist())
    for marks in (own, taken, given, unmarked):
        for mark, position in zip(marks, places):
            key = mark.ground if position == NOWHERE else position
            if marks is taken and position in merged:
                continue
            merged.pop(key, None)
            if marks is not unmarked:
                is_here = position != NOWHERE
                merged[key] = Mark.of(Hit(layer, position), mark.is_yes) if is_here else mark
    return tuple(merged.values())


def _placed(collection: Collection, layer: TileLayer) -> tuple[np.ndarray, np.ndarray]:
    """Return each mark's position, and whether it says yes."""
    is_yes = np.array([mark.is_yes for mark in collection.marks], dtype=bool)
    return place(collection.marks, layer), is_yes


def _at(hits: Hits, positions: np.ndarray, name: str) -> Hits:
    """Return the hits at some positions of a layer, from those that list it in order."""
    return replace(hits.take(np.searchsorted(hits.positions, positions)), query=name)


def _learn(
    backend: Backend,
    layer: TileLayer,
    collection: Collection,
    positions: np.ndarray,
    feedback: Feedback,
) -> Learner:
    embeddings = layer.index.embeddings
    space = layer.settings.embedding_space, embeddings.shape[1]
    marks = list(zip(collection.marks, positions.tolist()))
    here = [mark for mark, position in marks if position != NOWHERE]
    away = [mark for mark, position in marks if position == NOWHERE]
    usable = [mark for mark in away if (mark.space, len(mark.embedding)) == space]
    if len(usable) < len(away):
        feedback.notice(
            f"{len(away) - len(usable):,} of the marks are on tiles that another model captioned, "
            f"so they teach nothing in {layer.path.name}. Caption both with one model."
        )
    rows = byte_rows([mark.embedding for mark in usable], space[1]).view(np.int8).astype(float)
    examples = Examples(
        positions[positions != NOWHERE],
        rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1),
        np.array([mark.is_yes for mark in (*here, *usable)], dtype=bool),
    )
    prior = read_prior(backend, layer, collection.query, feedback)
    if not (prior.is_calibrated or examples.is_yes.any() or np.diff(prior.log_odds).any()):
        feedback.notice("Nothing ranks the tiles yet. Mark an example yes, or give other words.")
    return Learner(embeddings, prior, examples)
