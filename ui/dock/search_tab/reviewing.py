"""Writes an analyst's verdicts to the layer, and to its index."""

from __future__ import annotations

from collections.abc import Sequence

from ....core.errors import StoreError
from ....core.layer.reviews import Verdict
from ....core.search.ranking import Hit
from ...project import indexes
from ...project.layers import layers_of
from ...text import tr


def save_verdicts(verdicts: Sequence[tuple[Hit, Verdict]]) -> None:
    """Commit at once. There is no edit session to forget to save."""
    for index in dict.fromkeys(hit.index for hit, _ in verdicts):
        layers, name = layers_of(index.tiles.path), index.tiles.path.name
        if not layers or any(layer.isEditable() for layer in layers):
            raise StoreError(tr("{name} is being edited. Save the edits first.").format(name=name))
        own = [(hit, verdict) for hit, verdict in verdicts if hit.index is index]
        layer, was_current = layers[0], indexes.is_current(index)
        changes = {}
        for hit, verdict in own:
            values = hit.record.values
            feature = layer.getFeature(values["fid"])
            if feature.isValid() and values["tile_id"] and feature["tile_id"] != values["tile_id"]:
                raise StoreError(tr("{name} has changed on disk. Search again.").format(name=name))
            changes[values["fid"]] = {layer.fields().indexOf(f): v for f, v in verdict.items()}
        layer.dataProvider().clearErrors()
        if (
            not layer.dataProvider().changeAttributeValues(changes)
            or layer.dataProvider().hasErrors()
        ):
            message = tr("The review cannot be saved. Check that {name} is writable.")
            raise StoreError(message.format(name=name))
        for it in layers:
            it.reload()
            it.triggerRepaint()
        for hit, verdict in own:
            index.revise(hit.row, verdict)
        if was_current:
            indexes.mark_current(index)
