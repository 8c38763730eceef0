"""What the gallery shows of a changed tile: both dates side by side, above its sentence."""

from __future__ import annotations

import numpy as np

from ....core.change.ground import dates_of, grounds_of, side_by_side
from ....core.layer.hits import Hit
from ....core.layer.record import Record
from ....core.layer.tile_layer import TileLayer
from ...backend.backend import QgisBackend
from ...text import tr
from ..search_tab.cards import Card, hit_card
from ..search_tab.thumbnails import SIDE_PX, Reader, Thumbnails


class PairThumbnails(Thumbnails):
    """Before on the left, and after on the right."""

    def reader(self, layer: TileLayer) -> Reader:
        """Return what will read both dates of a tile, in another thread."""
        backend, dates = QgisBackend(), dates_of(layer)
        before, after = (backend.find_rasters(date.settings.sources) for date in dates)
        grounds = grounds_of(dates, backend.open_source, backend.toolkit, (before, after))

        def read(tile: Record) -> np.ndarray:
            unit_m = layer.settings.source(tile.source).unit_m
            return side_by_side(grounds, tile.bounds, unit_m, SIDE_PX)

        return read


def change_card(hit: Hit) -> Card:
    """Describe a tile of a change layer: its sentence, its score and its tags gained and lost."""
    values = hit.record.user_fields
    things = {
        name: str(values.get(name) or "").replace("_", " ").replace(",", ", ")
        for name in ("gained", "lost")
    }
    change = values.get("change")
    notes = [
        things["gained"] and tr("Gained: {tags}").format(tags=things["gained"]),
        things["lost"] and tr("Lost: {tags}").format(tags=things["lost"]),
        tr("Change {score:.2f}").format(score=change) if isinstance(change, float) else "",
    ]
    tip = tr("Before: {before}. After: {after}.").format(
        before=values.get("before_caption") or "?", after=values.get("after_caption") or "?"
    )
    return hit_card(hit)._replace(notes=notes, tip=tip)
