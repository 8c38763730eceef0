"""How a layer looks, written as QGIS's QML, so that a file made without QGIS opens right too."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring  # nosec B405

from ..text import DENIAL
from .schema import FIELDS, REJECTED, UNFAMILIAR
from .tagging import THEME_OF_WORD, THEME_WORD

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
_QGIS_VERSION = "3.22.0"  # The oldest that reads it. Later ones convert it.
_CATEGORIES = "LayerConfiguration|Symbology|Fields|Forms|MapTips|AttributeTable"


class Fill(NamedTuple):
    """A polygon's look. By default it is faint enough to leave the imagery readable."""

    colour: str  # As in "#2e9e4f".
    alpha: int = 32  # From 0 to 255.
    outline_alpha: int = 170
    pattern: str = "solid"


class Band(NamedTuple):
    """The values from `low` to `high`, in a legend."""

    low: float
    high: float
    label: str
    fill: Fill


HATCHED = Fill("#e5484d", 255, 255, "b_diagonal")


def escaped(field: str) -> str:
    """Return an expression for a text field, which stays text in a map tip's HTML."""
    return f"""replace(replace(coalesce("{field}", ''), '&', '&amp;'), '<', '&lt;')"""


def _literal(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"


MAP_TIP = (
    f"<p>[% {escaped('caption')} %]<br><small>[% {escaped('theme')} %] · "
    f"""[% if("review" IS NULL, round(100 * "confidence") || '%', {escaped("review")}) %]"""
    "</small></p>"
)

# `untagged_theme` as an expression. Such a layer's `theme` field is always the model's.
UNTAGGED_THEME = f"""CASE
WHEN "review" = '{REJECTED}' OR coalesce("caption", '') = '' THEN NULL
WHEN "caption" = "model_caption" THEN "theme"
ELSE map_get(
  map({", ".join(f"'{word}', '{theme}'" for word, theme in THEME_OF_WORD.items())}),
  regexp_substr(regexp_replace(lower("caption"), {_literal(DENIAL)}, ''), {_literal(THEME_WORD)})
) END"""


def tile_style(*, has_tags: bool) -> str:
    """Return the QML that tints each tile by its theme, and shows its caption as a map tip."""
    fills = {theme: Fill(colour) for theme, colour in THEME_COLOURS.items()}
    return qml(
        categorized("theme" if has_tags else UNTAGGED_THEME, fills, others=HATCHED),
        map_tip=MAP_TIP,
        title='coalesce("caption", "tile_id")',
        hidden=[name for name, kind in FIELDS.items() if kind is bytes],
    )


def sums_style(*, of_change: bool) -> str:
    """Return the QML for squares of tiles: by their main theme, or by how many have changed."""
    themes = {theme: Fill(colour, 150, 0) for theme, colour in THEME_COLOURS.items()}
    shares = [
        Band(low, high, f"{low:.0%} to {high:.0%} changed", Fill("#e5484d", alpha, 0))
        for low, high, alpha in ((0.001, 0.05, 60), (0.05, 0.25, 130), (0.25, 1, 200))
    ]
    renderer = (
        graduated("share", shares)
        if of_change
        else categorized("theme", themes, Fill("#555555", 60, 0))
    )
    what = "changed" if of_change else f"[% {escaped('theme')} %]"
    return qml(
        renderer, map_tip=f'<p>[% round(100 * "share") %]% of [% "tiles" %] tiles: {what}</p>'
    )


def categorized(expression: str, fills: Mapping[str, Fill], others: Fill) -> Element:
    """Return a renderer with a fill for each value of a field or an expression."""
    renderer = _renderer("categorizedSymbol", expression, [*fills.values(), others])
    categories = SubElement(renderer, "categories")
    for number, value in enumerate([*fills, ""]):  # QGIS takes "" for all other values.
        label = value or "none"
        SubElement(categories, "category", symbol=str(number), value=value, label=label)
    return renderer


def graduated(expression: str, bands: Sequence[Band]) -> Element:
    """Return a renderer with a fill for each band of a number. A null is not drawn."""
    renderer = _renderer("graduatedSymbol", expression, [band.fill for band in bands])
    ranges = SubElement(renderer, "ranges")
    for number, (low, high, label, _) in enumerate(bands):
        limits = {"lower": str(low), "upper": str(high)}
        SubElement(ranges, "range", limits, symbol=str(number), label=label)
    return renderer


def qml(
    renderer: Element, *, map_tip: str = "", title: str = "", hidden: Iterable[str] = ()
) -> str:
    """Return a polygon layer's style, for `GeoPackage.save_style`.

    `title` is the expression that names a feature. The `hidden` fields are in no form or table.
    """
    root = Element("qgis", version=_QGIS_VERSION, styleCategories=_CATEGORIES)
    root.append(renderer)
    widgets = SubElement(root, "fieldConfiguration")
    columns = SubElement(SubElement(root, "attributetableconfig"), "columns")
    for name in hidden:
        SubElement(SubElement(widgets, "field", name=name), "editWidget", type="Hidden")
        SubElement(columns, "column", type="field", name=name, hidden="1", width="-1")
    SubElement(root, "previewExpression").text = title
    SubElement(root, "mapTip").text = map_tip
    return tostring(root, "unicode")


def _renderer(kind: str, expression: str, fills: Sequence[Fill]) -> Element:
    renderer = Element("renderer-v2", type=kind, attr=expression)
    symbols = SubElement(renderer, "symbols")
    for number, fill in enumerate(fills):
        rgb = ",".join(map(str, bytes.fromhex(fill.colour[1:])))
        properties = {
            "color": f"{rgb},{fill.alpha}",
            "style": fill.pattern,
            "outline_color": f"{rgb},{fill.outline_alpha}",
            "outline_width": "0.15",
        }
        symbol = SubElement(symbols, "symbol", type="fill", name=str(number))
        options = SubElement(
            SubElement(symbol, "layer", {"class": "SimpleFill"}), "Option", type="Map"
        )
        for name, value in properties.items():
            SubElement(options, "Option", type="QString", name=name, value=value)
    return renderer
