"""Gives TileScribe's style to the layers whose files hold none."""

from __future__ import annotations

from qgis.core import QgsCategorizedSymbolRenderer, QgsFeatureRequest, QgsVectorLayer
from qgis.PyQt.QtXml import QDomDocument

from ...core.layer.style import MAP_TIP, UNTAGGED_THEME, tile_style

__all__ = ["MAP_TIP", "UNTAGGED_THEME", "follow_verdicts", "style_themes", "style_tiles"]


def style_themes(layer: QgsVectorLayer) -> None:
    """Tint each feature by its `theme`, and show its caption as a map tip."""
    document = QDomDocument()
    document.setContent(tile_style(has_tags=True))
    layer.importNamedStyle(document)


def style_tiles(layer: QgsVectorLayer) -> None:
    """Style a tile layer by the themes that its verdicts give."""
    style_themes(layer)
    follow_verdicts(layer)


def follow_verdicts(layer: QgsVectorLayer) -> None:
    """If a tile layer is coloured by theme, have that be the theme that its verdicts give."""
    renderer = layer.renderer()
    if not isinstance(renderer, QgsCategorizedSymbolRenderer):
        return
    request = QgsFeatureRequest().setFilterExpression('"model_caption" IS NOT NULL').setLimit(1)
    if (tile := next(layer.getFeatures(request), None)) is None:
        return
    has_tags = "tag_chances" in layer.fields().names() and tile["tag_chances"]
    wanted, other = ("theme", UNTAGGED_THEME) if has_tags else (UNTAGGED_THEME, "theme")
    if renderer.classAttribute() == other:
        renderer.setClassAttribute(wanted)
        layer.triggerRepaint()
