"""Writes verdicts through the project's own layer, which may hold the file's lock."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.errors import StoreError
from ...core.layer.record import Record
from ...core.layer.reviews import Verdict, with_verdict
from ...core.layer.tile_layer import TileLayer
from ..project.layers import layers_of
from ..text import tr
from . import layer_cache


def save_verdicts(tiles: TileLayer, verdicts: Sequence[tuple[Record, Verdict]]) -> None:
    """Commit at once, so that there is no edit session to forget to save."""
    layers, name = layers_of(tiles.path), tiles.path.name
    if not layers or any(layer.isEditable() for layer in layers):
        raise StoreError(tr("{name} is being edited. Save the edits first.").format(name=name))
    provider, fields = layers[0].dataProvider(), layers[0].fields()
    was_current, changes = layer_cache.is_current(tiles), {}
    written = ["caption", "review", *(["tags", "theme"] if tiles.tag_set else [])]
    for tile, verdict in verdicts:
        feature = layers[0].getFeature(tile.fid)
        if feature.isValid() and tile.tile_id and feature["tile_id"] != tile.tile_id:
            raise StoreError(tr("{name} has changed on disk. Search again.").format(name=name))
        judged = with_verdict(tile, verdict, tiles.tag_set)
        changes[tile.fid] = {fields.indexOf(field): getattr(judged, field) for field in written}
    provider.clearErrors()
    if not provider.changeAttributeValues(changes) or provider.hasErrors():
        message = tr("The review cannot be saved. Check that {name} is writable.")
        raise StoreError(message.format(name=name))
    for layer in layers:
        layer.reload()
        layer.triggerRepaint()
    if was_current:
        layer_cache.mark_current(tiles)
