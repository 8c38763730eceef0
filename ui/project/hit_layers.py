"""Hits as map features: one for each tile, or dissolved into areas."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from urllib.parse import quote

from qgis.core import (
    QgsFeature,
    QgsFields,
    QgsFillSymbol,
    QgsGeometry,
    QgsSpatialIndex,
    QgsVectorLayer,
)

from ...core.layer.attributes import Attributes
from ...core.layer.hits import Hits
from ...core.layer.schema import needs_64_bits
from ...core.layer.tile_layer import TileLayer
from ..coordinates import parse_crs, to_geometry
from .styles import MAP_TIP

_TYPES = {str: "string(0)", int: "integer", float: "double", bool: "boolean"}
_AREA_FIELDS = {"tiles": "integer", "score": "double", "area_m2": "double"}
_LOOK = {"color": "255,225,0,50", "outline_color": "255,225,0", "outline_width": "0.5"}


class HitFeatures:
    """Turns one tile layer's hits into features, with their rank and score first."""

    def __init__(self, tiles: TileLayer) -> None:
        self._attributes = Attributes(tiles, scored=True, reserved=["rank"])
        self.types = {"rank": "integer", "score": "double"} | {
            name: "int8" if needs_64_bits(name, kind) else _TYPES[kind]
            for name, kind in self._attributes.fields.items()
        }
        self.fields = QgsFields(_scratch_layer("", self.types, "").fields())

    def of(self, hits: Hits) -> Iterator[QgsFeature]:
        """Yield a feature for each hit."""
        for rank, hit in enumerate(hits, 1):
            values = self._attributes.feature(hit.position, hit.score).values
            feature = QgsFeature(self.fields)
            feature.setAttributes([rank, *(values[name] for name in self.types if name != "rank")])
            feature.setGeometry(to_geometry(hit.layer.footprint(hit.position)))
            yield feature


def tiles_layer(name: str, tiles: TileLayer, hits: Hits) -> QgsVectorLayer:
    """Make a scratch layer of some hits in `tiles`."""
    features = HitFeatures(tiles)
    layer = _scratch_layer(name, features.types, tiles.crs_wkt)
    layer.dataProvider().addFeatures(list(features.of(hits)))
    layer.setMapTipTemplate(MAP_TIP)
    layer.updateExtents()
    return layer


def areas_layer(name: str, tiles: TileLayer, hits: Hits) -> QgsVectorLayer:
    """Make a scratch layer in which the hits in `tiles` are joined where they touch."""
    tiles.check_placement()
    layer = _scratch_layer(name, _AREA_FIELDS, tiles.crs_wkt)
    shapes = [to_geometry(hit.record.footprint).makeValid() for hit in hits]
    insides, spatial_index = [shape.pointOnSurface() for shape in shapes], QgsSpatialIndex()
    for rank, point in enumerate(insides):
        spatial_index.addFeature(rank, point.boundingBox())
    unit_x, unit_y = tiles.settings.source(hits[0].record.source).unit_m
    features = []
    for part in QgsGeometry.unaryUnion(shapes).asGeometryCollection():
        near = spatial_index.intersects(part.boundingBox())
        members = [hits[rank] for rank in near if part.contains(insides[rank])]
        best = max((hit.score for hit in members if hit.score is not None), default=None)
        features.append(QgsFeature(layer.fields()))
        features[-1].setAttributes([len(members), best, round(part.area() * unit_x * unit_y, 1)])
        features[-1].setGeometry(part)
    layer.dataProvider().addFeatures(features)
    layer.updateExtents()
    return layer


def _scratch_layer(name: str, types: Mapping[str, str], crs_wkt: str) -> QgsVectorLayer:
    # A URI names field types in a way that QGIS 3 and QGIS 4 both take.
    fields = "&".join(f"field={quote(field, safe='')}:{kind}" for field, kind in types.items())
    layer = QgsVectorLayer(f"Polygon?{fields}", name, "memory")
    layer.setCrs(parse_crs(crs_wkt))
    layer.renderer().setSymbol(QgsFillSymbol.createSimple(_LOOK))
    return layer
