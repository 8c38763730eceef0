"""Hits as features: one for each tile, or dissolved into areas."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFields,
    QgsFillSymbol,
    QgsGeometry,
    QgsSpatialIndex,
    QgsVectorLayer,
)

from ...core.layer.store import FIELDS
from ...core.search.ranking import Hit
from ..backend.coordinates import to_geometry
from .layers import MAP_TIP

_TYPES = {str: "string(0)", int: "integer", float: "double"}
_HIT_FIELDS = {"rank": int, "score": float} | {n: k for n, k in FIELDS.items() if k is not bytes}
_AREA_FIELDS = {"tiles": int, "score": float, "area_m2": float}


def hit_fields() -> QgsFields:
    """The fields of `hit_feature`."""
    return QgsFields(_scratch_layer("", _HIT_FIELDS, "").fields())


def hit_feature(hit: Hit, rank: int, fields: QgsFields) -> QgsFeature:
    """A tile with its rank and score."""
    record, feature = hit.record, QgsFeature(fields)
    values = record.values | {"rank": rank, "score": hit.score}
    feature.setAttributes([values[name] for name in _HIT_FIELDS])
    feature.setGeometry(to_geometry(record.bounds))
    return feature


def tiles_layer(name: str, hits: Sequence[Hit]) -> QgsVectorLayer:
    """A scratch layer with some hits of one tile layer."""
    layer = _scratch_layer(name, _HIT_FIELDS, hits[0].index.tiles.crs_wkt)
    fields = layer.fields()
    layer.dataProvider().addFeatures([hit_feature(it, n, fields) for n, it in enumerate(hits, 1)])
    layer.setMapTipTemplate(MAP_TIP)
    layer.updateExtents()
    return layer


def areas_layer(name: str, hits: Sequence[Hit]) -> QgsVectorLayer:
    """A scratch layer in which touching hits of one tile layer are joined."""
    tiles = hits[0].index.tiles
    layer = _scratch_layer(name, _AREA_FIELDS, tiles.crs_wkt)
    shapes = [to_geometry(hit.record.bounds) for hit in hits]
    centres = QgsSpatialIndex()
    for number, shape in enumerate(shapes):
        centres.addFeature(number, shape.centroid().boundingBox())
    unit_x, unit_y = tiles.source(hits[0].record.values["source"])["unit_m"]
    features = []
    for part in QgsGeometry.unaryUnion(shapes).asGeometryCollection():
        near = centres.intersects(part.boundingBox())
        inside = [hits[number] for number in near if part.contains(shapes[number].centroid())]
        best = max((hit.score for hit in inside if hit.score is not None), default=None)
        features.append(QgsFeature(layer.fields()))
        features[-1].setAttributes([len(inside), best, round(part.area() * unit_x * unit_y, 1)])
        features[-1].setGeometry(part)
    layer.dataProvider().addFeatures(features)
    layer.updateExtents()
    return layer


def _scratch_layer(name: str, fields: dict[str, type], crs_wkt: str) -> QgsVectorLayer:
    # A URI names field types in a way that QGIS 3 and QGIS 4 both take.
    uri = "Polygon?" + "&".join(f"field={field}:{_TYPES[kind]}" for field, kind in fields.items())
    layer = QgsVectorLayer(uri, name, "memory")
    layer.setCrs(QgsCoordinateReferenceSystem.fromWkt(crs_wkt))
    look = {"color": "255,225,0,50", "outline_color": "255,225,0", "outline_width": "0.5"}
    layer.renderer().setSymbol(QgsFillSymbol.createSimple(look))
    return layer
