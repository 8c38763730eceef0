"""How a tile layer looks: its colours, its map tip and its attribute table."""

from __future__ import annotations

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsEditorWidgetSetup,
    QgsExpression,
    QgsFeatureRequest,
    QgsFillSymbol,
    QgsRendererCategory,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QColor

from ...core.layer.schema import FIELDS, REJECTED, UNFAMILIAR
from ...core.layer.tagging import DENIAL, THEME_OF_WORD, THEME_WORD
from ..text import tr

THEME_COLOURS = {
    "bare": "#c9a57a",
    "commercial": "#d96bc3",
    "farmland": "#e3c84f",
    "forest": "#2e9e4f",
    "grassland": "#a4dd6a",
    "industrial": "#8f6bd9",
    "recreation": "#3fd0c0",
    "residential": "#f0705a",
    "transport": "#e8e8e8",
    "water": "#3f8fe8",
    UNFAMILIAR: "#555555",
}
FILL_ALPHA, OUTLINE_ALPHA = 32, 170  # Faint enough to leave the imagery readable.


def _escaped(field: str) -> str:
    return f"""replace(replace(coalesce("{field}", ''), '&', '&amp;'), '<', '&lt;')"""


MAP_TIP = (
    f"<p>[% {_escaped('caption')} %]<br><small>[% {_escaped('theme')} %] · "
    f"""[% if("review" IS NULL, round(100 * "confidence") || '%', {_escaped("review")}) %]"""
    "</small></p>"
)

# `untagged_theme` as an expression. Such a layer's `theme` field is always the model's.
UNTAGGED_THEME = f"""CASE
WHEN "review" = '{REJECTED}' OR coalesce("caption", '') = '' THEN NULL
WHEN "caption" = "model_caption" THEN "theme"
ELSE map_get(
  map({", ".join(f"'{word}', '{theme}'" for word, theme in THEME_OF_WORD.items())}),
  regexp_substr(
    regexp_replace(lower("caption"), {QgsExpression.quotedString(DENIAL)}, ''),
    {QgsExpression.quotedString(THEME_WORD)}
  )
) END"""


def style_themes(layer: QgsVectorLayer) -> None:
    """Tint each tile by its theme, and show its caption as a map tip."""
    categories = [
        QgsRendererCategory(theme, _tint(colour), theme) for theme, colour in THEME_COLOURS.items()
    ]
    hatched = {"style": "b_diagonal", "color": "#e5484d", "outline_color": "#e5484d"}
    categories.append(QgsRendererCategory("", QgsFillSymbol.createSimple(hatched), tr("none")))
    layer.setRenderer(QgsCategorizedSymbolRenderer("theme", categories))
    layer.setMapTipTemplate(MAP_TIP)


def style_tiles(layer: QgsVectorLayer) -> None:
    """Style a tile layer's themes, and keep its binary fields out of sight."""
    style_themes(layer)
    follow_verdicts(layer)
    layer.setDisplayExpression('coalesce("caption", "tile_id")')
    fields, table = layer.fields(), layer.attributeTableConfig()
    table.update(fields)
    for name, kind in FIELDS.items():
        if kind is bytes and (number := fields.indexOf(name)) >= 0:
            layer.setEditorWidgetSetup(number, QgsEditorWidgetSetup("Hidden", {}))
            table.setColumnHidden(number, True)
    layer.setAttributeTableConfig(table)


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


def _tint(colour: str) -> QgsFillSymbol:
    red, green, blue, _ = QColor(colour).getRgb()
    return QgsFillSymbol.createSimple(
        {
            "color": f"{red},{green},{blue},{FILL_ALPHA}",
            "outline_color": f"{red},{green},{blue},{OUTLINE_ALPHA}",
            "outline_width": "0.15",
        }
    )
