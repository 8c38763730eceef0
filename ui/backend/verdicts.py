"""Writes verdicts through the project's own layer, which may hold the file's lock."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from qgis.core import QgsFeatureRequest, QgsVectorLayer

from ...core.errors import StoreError
from ...core.layer.record import Record
from ...core.layer.reviews import Verdict, review_of, with_verdict
from ...core.layer.schema import REJECTED
from ...core.layer.settings import read_settings
from ...core.layer.tagging import tagging_of
from ...core.layer.tile_layer import TileLayer
from ...core.tags import TagSet
from ...core.toolkit import Value
from ..coordinates import to_bounds
from ..project.layers import address_of, layers_of
from ..text import tr
from . import layer_cache
from .map_store import MapStore, to_python

_TEXTS = ("caption", "model_caption", "review", "tags", "model_tags", "theme", "model_theme")
_NOT_THE_MODELS = (
    '"review" IS NOT NULL OR "caption" IS NOT "model_caption" OR "tags" IS NOT "model_tags" '
    'OR "theme" IS NOT "model_theme"'
)


def save_verdicts(tiles: TileLayer, verdicts: Sequence[tuple[Record, Verdict]]) -> None:
    """Commit at once, so that there is no edit session to forget to save."""
    layers, name = layers_of(tiles.address), tiles.path.name
    if not layers or any(layer.isEditable() for layer in layers):
        raise StoreError(tr("{name} is being edited. Save the edits first.").format(name=name))
    was_current, changes = layer_cache.is_current(tiles), {}
    whole = _unfiltered(layers)
    written = ["caption", "review", *(["tags", "theme"] if tiles.tag_set else [])]
    for tile, verdict in verdicts:
        if not _is_stored(tile, whole):
            raise StoreError(tr("{name} has changed on disk. Search again.").format(name=name))
        judged = with_verdict(tile, verdict, tiles.tag_set)
        changes[tile.fid] = {field: getattr(judged, field) for field in written}
        changes[tile.fid] |= tagging_of(judged, tiles.tag_set).change
    if not _write(layers[0], changes):
        message = tr("The review cannot be saved. Check that {name} is writable.")
        raise StoreError(message.format(name=name))
    for layer in layers:
        layer.reload()
        layer.triggerRepaint()
    if was_current:
        layer_cache.mark_current(tiles)


def follow_edits(layer: QgsVectorLayer) -> None:
    """Store the tags and themes that follow from captions typed into the attribute table."""
    if not (tag_set := TagSet(read_settings(MapStore(layer)).tags)):
        return
    changes, fields = {}, layer.fields().names()
    for feature in layer.getFeatures(QgsFeatureRequest().setFilterExpression(_NOT_THE_MODELS)):
        texts = {name: to_python(feature[name], str) for name in _TEXTS if name in fields}
        chances = to_python(feature["tag_chances"], bytes) if "tag_chances" in fields else None
        tile = Record(to_bounds(feature.geometry().boundingBox()), tag_chances=chances, **texts)
        tagging = tagging_of(tile, tag_set)
        if tagging.change or (tile.tags, tile.theme) != (tagging.tags, tagging.theme):
            changes[feature.id()] = {"tags": tagging.tags, "theme": tagging.theme, **tagging.change}
    if changes and _write(layer, changes):
        for shown in layers_of(address_of(layer)):
            shown.triggerRepaint()


def _unfiltered(layers: Sequence[QgsVectorLayer]) -> QgsVectorLayer:
    """Return a layer with every tile, since a verdict may have taken one out of the filter."""
    layer = min(layers, key=lambda layer: layer.subsetString())
    if layer.subsetString():
        layer = layer.clone()
        layer.setSubsetString("")
    return layer


def _is_stored(tile: Record, layer: QgsVectorLayer) -> bool:
    """Tell whether the file still holds this tile, which a new run or an edit may have changed."""
    if not (feature := layer.getFeature(tile.fid)).isValid():
        return False
    tile_id, caption, model_caption, review = (
        to_python(feature[name], str) for name in ("tile_id", "caption", "model_caption", "review")
    )
    if review_of(caption, model_caption, review) == REJECTED:
        caption = None
    if (tile_id, caption, model_caption) != (tile.tile_id, tile.caption, tile.model_caption):
        return False
    bounds = to_bounds(feature.geometry().boundingBox())
    return not feature.hasGeometry() or all(map(math.isclose, bounds, tile.bounds))


def _write(layer: QgsVectorLayer, changes: Mapping[int, Mapping[str, Value]]) -> bool:
    provider = layer.dataProvider()
    provider.clearErrors()
    numbers = provider.fieldNameMap()  # The user may have deleted a field that is only derived.
    numbered = {
        fid: {numbers[name]: value for name, value in values.items() if name in numbers}
        for fid, values in changes.items()
    }
    return provider.changeAttributeValues(numbered) and not provider.hasErrors()
