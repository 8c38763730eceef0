"""Makes a selection's query and examples into a condition for each layer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import QueryError
from ..search.conditions import AllOf, Condition
from ..search.glossary import LANGUAGES
from ..search.likeness import LooksLike
from ..search.query import Query
from ..search.spelling import suggestion, unknown_words
from ..search.translation import Vocabulary
from .hits import Hit, Hits
from .selection import Example, Picture, Selection
from .tile_layer import TileLayer, no_such_tile

MAX_SHOWN = 300  # Characters of the line that says how a query was understood.


def understand(hits: Hits, selection: Selection, language: str) -> Hits:
    """Return `hits` with their `conditions`, and with what the user should know of those."""
    layers, notices, origin = hits.layers, [], ""
    parts: list[list[Condition]] = [[] for _ in layers]
    if selection.query is not None:
        indexes = [layer.index for layer in layers]
        query = Query.parse(selection.query, Vocabulary(indexes), language)
        for own, layer in zip(parts, layers):
            own.append(layer.condition(query))
            notices += _limits(layer, query)
        unknown = unknown_words(query, indexes)
        if unknown and any(index.table for index in indexes):
            quoted = ", ".join(f'"{word}"' for word in unknown)
            notices.append(f"The model does not know {_shortened(quoted)}.")
        hits = replace(hits, query=query.text, suggestion=suggestion(query, unknown, indexes))
        if query.is_translated:
            origin = f" (from {LANGUAGES[query.language]}, by a model-made translation)"
    if selection.like:
        like, unlike, space = _vectors(layers, selection.like, selection.unlike)
        for own, layer in zip(parts, layers):
            comparable = layer.settings.embedding_space == space
            fits = comparable and layer.index.embeddings.shape[1] == like.shape[1]
            own.append(LooksLike(like if fits else like[:0], unlike))
            if not comparable:
                notices.append(f"{layer.path.name} was made by another model, and is left out.")
    conditions = [*map(AllOf.of, parts)]
    shown = max(zip(layers, conditions), key=lambda pair: bool(pair[0].tag_set))[1]
    understood = _shortened(str(shown)) + origin
    return replace(hits, conditions=conditions, understood=understood, notices=notices)


def _limits(layer: TileLayer, query: Query) -> list[str]:
    if query.has_distance:
        layer.check_placement()
    if layer.index.table is None:
        counted = f"{'tags and ' * bool(layer.tag_set)}caption words"
        return [f"The model that made {layer.path.name} is not here, so only {counted} count."]
    return []


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_SHOWN else f"{text[:MAX_SHOWN]}…"


def _vectors(
    layers: Sequence[TileLayer], like: Sequence[Example], unlike: Sequence[Example]
) -> tuple[np.ndarray, np.ndarray, str]:
    """Return the embeddings of the examples and the counter-examples, and their space."""
    spaces, vectors = zip(*(_picture(layers, example) for example in (*like, *unlike)))
    if len(set(spaces)) > 1:
        raise QueryError("The examples come from different models. Choose tiles of one model.")
    if len(set(map(len, vectors))) > 1 or not all(map(np.any, vectors)):
        raise QueryError("An example has no embedding to compare. Choose tiles that a run made.")
    return np.array(vectors)[: len(like)], np.array(vectors)[len(like) :], spaces[0]


def _picture(layers: Sequence[TileLayer], example: Example) -> Picture:
    if isinstance(example, Picture):
        return example
    tile = _find_tile(layers, example) if isinstance(example, str) else example
    return Picture(tile.layer.settings.embedding_space, tile.layer.index.embeddings[tile.position])


def _find_tile(layers: Sequence[TileLayer], tile_id: str) -> Hit:
    """Return the tile with this id, from the first layer that has it."""
    for layer in layers:
        if tile_id in layer.columns["tile_id"]:
            return Hit(layer, layer.columns["tile_id"].index(tile_id))
    raise no_such_tile(tile_id)
