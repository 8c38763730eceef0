"""Choose tiles: filter them, then rank what is left. Every job that reads a layer starts here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, repeat

import numpy as np

from ..backend import Backend
from ..errors import QueryError
from ..feedback import SILENT, Feedback
from ..geometry import Area
from ..layer.hits import Hits
from ..layer.ranking import rank
from ..layer.selection import Selection
from ..layer.tile_layer import TileLayer, no_such_tile
from ..layer.understanding import understand
from ..toolkit import Toolkit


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
    hits = _filter(hits, selection)
    if selection.query is not None or selection.like:
        hits = rank(understand(hits, selection, backend.language), selection.cut, selection.top)
    if selection.area and not hits and not _touches_a_tile(selection.area, layers, backend.toolkit):
        missed = "The area touches no tile. Check where it lies, and that it has the right CRS."
        hits = replace(hits, notices=[*hits.notices, missed])
    for notice in hits.notices:
        feedback.notice(notice)
    if hits.suggestion:
        feedback.notice(f"Did you mean: {hits.suggestion}")
    return hits


def _filter(hits: Hits, selection: Selection) -> Hits:
    """List the tiles that pass the selection's filters."""
    if selection.tile_ids:
        columns = (layer.columns["tile_id"] for layer in hits.layers)
        known = set(selection.tile_ids).intersection(chain.from_iterable(columns))
        if missing := [tile_id for tile_id in selection.tile_ids if tile_id not in known]:
            raise no_such_tile(missing[0])
    kept = [_filter_layer(layer, selection, hits.toolkit) for layer in hits.layers]
    layer_numbers = np.repeat(np.arange(len(kept), dtype=np.int16), [*map(len, kept)])
    return replace(hits, layer_numbers=layer_numbers, positions=np.concatenate(kept))


def _filter_layer(layer: TileLayer, selection: Selection, toolkit: Toolkit) -> np.ndarray:
    positions = np.arange(len(layer), dtype=np.int32)
    if selection.fids is not None:
        positions = positions[np.isin(layer.fids, list(selection.fids.get(layer.address, ())))]
    if selection.tile_ids is not None:  # They keep the order in which they were asked for.
        order = {tile_id: number for number, tile_id in enumerate(selection.tile_ids)}
        ranks = np.fromiter(map(order.get, layer.columns["tile_id"], repeat(-1)), np.int32)
        positions = positions[ranks[positions] >= 0]
        positions = positions[np.argsort(ranks[positions], kind="stable")]
    if selection.area:
        area = layer.local(selection.area, toolkit)
        positions = positions[area.touches(layer.bounds[positions])]
    return positions


def _touches_a_tile(area: Area, layers: Sequence[TileLayer], toolkit: Toolkit) -> bool:
    return any(layer.local(area, toolkit).touches(layer.bounds).any() for layer in layers)
