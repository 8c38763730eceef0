"""The collection that is open in the Collect tab, and the marks that are given to its tiles."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Optional

from ....core.jobs.collect import Changes, CollectSummary, save
from ....core.layer.collection import Collection
from ....core.layer.hits import Hit
from ....core.layer.tile_layer import TileLayer
from ...backend import layer_cache
from ...backend.backend import QgisBackend
from ...text import tr
from ..search_tab.cards import GREEN, GREY, RED, Card

Marks = Mapping[Hit, Optional[bool]]  # Yes, no, or no mark.


def save_in(backend: QgisBackend, layer: TileLayer, name: str, changes: Changes) -> Collection:
    """Change a collection. That changes no tile, so the layer need not be read again."""
    was_current, collection = layer_cache.is_current(layer), save(backend, layer, name, changes)
    if was_current:
        layer_cache.mark_current(layer)
    return collection


class Marking:
    """Saves each mark at once, and knows it before the ranking has caught up."""

    def __init__(self, layer: TileLayer, summary: CollectSummary) -> None:
        self.layer, self.summary = layer, summary
        self._is_yes: dict[int, bool | None] = {  # By position.
            **dict.fromkeys(summary.found.positions.tolist(), True),
            **dict.fromkeys(summary.dismissed.positions.tolist(), False),
        }

    def give(self, marks: Marks) -> Marks:
        """Save some marks, and return those that the tiles had."""
        yes, no, unmark = (
            [hit for hit, mark in marks.items() if mark is wanted] for wanted in (True, False, None)
        )
        save_in(QgisBackend(), self.layer, self.summary.name, Changes(None, yes, no, unmark))
        earlier = {hit: self._is_yes.get(hit.position) for hit in marks}
        self._is_yes.update((hit.position, mark) for hit, mark in marks.items())
        return earlier

    def card(self, hit: Hit) -> Card:
        """Describe a tile: its mark, or else the chance that it shows the thing."""
        mark = self._is_yes.get(hit.position)
        badge, colour = {True: (tr("yes"), GREEN), False: (tr("no"), RED), None: ("", GREY)}[mark]
        notes = [", ".join(hit.tag_labels)]
        if mark is None and hit.score is not None and self.summary.left:
            notes.append(tr("chance {chance:.0%}").format(chance=hit.score))
        return Card(hit.caption or tr("No caption"), notes, badge, colour, hit.tile_id or "")
