"""Choose tiles: filter them, then rank what is left. Every job that reads a layer starts here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..backend import Backend
from ..errors import QueryError
from ..feedback import SILENT, Feedback
from ..geometry import Area
from ..layer.hits import Hit, Hits
from ..layer.selection import Example, Selection
from ..layer.tile_layer import TileLayer
from ..search.index import NO_MATCH
from ..search.likeness import score_likeness
from ..search.query import Query
from ..search.query_table import Cosines
from ..search.spelling import nearest_word
from ..toolkit import Toolkit

Scores = list[np.ndarray]  # For each layer, a score for each of its tiles.


def select(
    backend: Backend,
    layers: Sequence[TileLayer],
    selection: Selection,
    feedback: Feedback = SILENT,
) -> Hits:
    """Return the tiles that `selection` asks for: best first if it ranks them, else in order."""
    if not layers:
        raise QueryError("There is no tile layer to look in. Give one or more.")
    hits = Hits(backend.toolkit, layers, area=selection.area, area_file=selection.area_file)
    if selection.like:
        scores, notices = _score_by_example(layers, selection.like, selection.unlike)
        hits = _rank(replace(hits, notices=notices), scores, selection)
    elif selection.query is not None:
        query = Query.parse(selection.query)
        notices, suggestion = _check_words(layers, query)
        hits = replace(hits, query=query.text, notices=notices, suggestion=suggestion)
        hits = _rank(hits, [layer.score(query) for layer in layers], selection)
    else:
        hits = _filter(hits, [np.ones(len(layer), dtype=bool) for layer in layers], selection)
    if selection.area and not hits and not _touches_a_tile(selection.area, layers, backend.toolkit):
        missed = "The area touches no tile. Check where it lies, and that it has the right CRS."
        hits = replace(hits, notices=[*hits.notices, missed])
    for notice in hits.notices:
        feedback.notice(notice)
    if hits.suggestion:
        feedback.notice(f"Did you mean: {hits.suggestion}")
    return hits


def _filter(hits: Hits, candidates: Sequence[np.ndarray], selection: Selection) -> Hits:
    """List the flagged `candidates` of each layer that pass the selection's filters."""
    if selection.tile_ids:
        known = {tile_id for layer in hits.layers for tile_id in layer.columns["tile_id"]}
        if missing := [tile_id for tile_id in selection.tile_ids if tile_id not in known]:
            raise _no_such_tile(missing[0])
    kept = [
        _filter_layer(layer, flags, selection, hits.toolkit)
        for layer, flags in zip(hits.layers, candidates)
    ]
    layer_numbers = np.repeat(np.arange(len(kept)), [*map(len, kept)])
    return replace(hits, layer_numbers=layer_numbers, positions=np.concatenate(kept))


def _filter_layer(
    layer: TileLayer, flags: np.ndarray, selection: Selection, toolkit: Toolkit
) -> np.ndarray:
    if selection.fids is not None:
        flags = flags & np.isin(layer.fids, list(selection.fids.get(layer.address, ())))
    positions = np.flatnonzero(flags)
    if selection.tile_ids is not None:  # They keep the order in which they were asked for.
        order = {tile_id: number for number, tile_id in enumerate(selection.tile_ids)}
        tile_ids = layer.columns["tile_id"]
        named = [position for position in positions.tolist() if tile_ids[position] in order]
        positions = np.array(sorted(named, key=lambda at: order[tile_ids[at]]), dtype=int)
    if selection.area:
        area = layer.local(selection.area, toolkit)
        positions = positions[area.touches(layer.bounds[positions])]
    return positions


def _touches_a_tile(area: Area, layers: Sequence[TileLayer], toolkit: Toolkit) -> bool:
    return any(layer.local(area, toolkit).touches(layer.bounds).any() for layer in layers)


def _rank(hits: Hits, scores: Scores, selection: Selection) -> Hits:
    """Keep the matches, or else the top tiles, among those that pass the filters."""
    top = selection.top
    candidates = [
        layer.index.has_caption & (score > NO_MATCH if top else score >= selection.cut)
        for layer, score in zip(hits.layers, scores)
    ]
    hits = _filter(hits, candidates, selection)
    layer_starts = np.searchsorted(hits.layer_numbers, np.arange(1, len(scores)))
    kept = np.concatenate([*map(np.take, scores, np.split(hits.positions, layer_starts))])
    best = np.arange(len(kept))
    if top and top < len(kept):  # Sorting a million scores for a few would be slow.
        best = np.flatnonzero(kept >= np.partition(kept, -top)[-top])
    ranks = best[np.argsort(-kept[best], kind="stable")][:top]
    return replace(hits, scores=kept.clip(0, 1)).take(ranks)


def _check_words(layers: Sequence[TileLayer], query: Query) -> tuple[list[str], str]:
    """Return notices of what cannot be searched by meaning, and the query without its typos."""
    indexes = [layer.index for layer in layers]
    notices = [
        f"The model that made {layer.path.name} is not here, so only "
        f"{'tags and ' * bool(layer.tag_set)}caption words count."
        for layer in layers
        if layer.index.table is None
    ]
    unknown_to_all = set.intersection(*(index.unknown_words(query) for index in indexes))
    unknown = [word for word in query.words if word in unknown_to_all]
    if unknown and any(index.table for index in indexes):
        quoted = ", ".join(f'"{word}"' for word in unknown)
        notices.append(f"The model does not know {quoted}.")
    corrections = {word: meant for word in unknown if (meant := nearest_word(word, indexes))}
    return notices, query.reworded(corrections) if corrections else ""


def _score_by_example(
    layers: Sequence[TileLayer], like: Sequence[Example], unlike: Sequence[Example]
) -> tuple[Scores, list[str]]:
    """Return the scores, and a notice of each layer that cannot be compared with the examples."""
    examples = [
        _find_tile(layers, example) if isinstance(example, str) else example
        for example in (*like, *unlike)
    ]
    space, *others = {example.layer.settings.embedding_space for example in examples}
    if others:
        raise QueryError("The examples come from different models. Choose tiles of one model.")
    vectors = [example.layer.index.embeddings[example.position] for example in examples]
    if len(set(map(len, vectors))) > 1 or not all(map(np.any, vectors)):
        raise QueryError("An example has no embedding to compare. Choose tiles that a run made.")
    liked, unliked = np.split(np.array(vectors), [len(like)])
    scores, notices = [], []
    for layer in layers:
        comparable = layer.settings.embedding_space == space
        if comparable and layer.index.embeddings.shape[1] == liked.shape[1]:
            cosines = layer.index.table.cosines if layer.index.table else Cosines()
            scores.append(score_likeness(layer.index.embeddings, liked, unliked, cosines.unrelated))
        else:
            scores.append(np.full(len(layer), NO_MATCH))
        if not comparable:
            notices.append(f"{layer.path.name} was made by another model, and is left out.")
    return scores, notices


def _find_tile(layers: Sequence[TileLayer], tile_id: str) -> Hit:
    """Return the tile with this id, from the first layer that has it."""
    for layer in layers:
        if tile_id in layer.columns["tile_id"]:
            return Hit(layer, layer.columns["tile_id"].index(tile_id))
    raise _no_such_tile(tile_id)


def _no_such_tile(tile_id: str) -> QueryError:
    return QueryError(f"There is no tile {tile_id}. Give a tile_id that search prints.")
