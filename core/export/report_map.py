"""A report's map, as SVG: imagery, outlines, a scale bar, a north arrow and a legend."""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import numpy as np

from ..geometry import Bounds, Polygon
from ..shapes import Shape
from .report_pictures import ReportPictures

MAP_PX, MIN_WIDTH_PX, FOOT_PX = 1100, 500, 50
MIN_LABELLED_PX = 34  # A narrower outline has no room for its label.


class Look(NamedTuple):
    """How some outlines are drawn, and what the legend says of them."""

    meaning: str
    fill: str
    opacity: float = 0.3
    stroke: str = ""  # By default, the fill's colour.
    is_dashed: bool = False

    @property
    def svg(self) -> str:
        """The look as attributes."""
        dashes = ' stroke-dasharray="6 5"' * self.is_dashed
        stroke = self.stroke or self.fill
        return f'fill="{self.fill}" fill-opacity="{self.opacity}" stroke="{stroke}"{dashes}'


class Outline(NamedTuple):
    """A polygon on the map, in the layer's CRS."""

    shape: Polygon | Shape
    look: Look
    label: str = ""
    tip: str = ""
    has_card: bool = False  # Whether it links to the card of that label.


def draw_map(
    pictures: ReportPictures,
    extent: Bounds,
    outlines: Sequence[Outline],
    legend: Sequence[Look],
    heading: str = "",
) -> str:
    """Return a figure of the imagery within `extent`. The legend has the looks that are used."""
    layer = pictures.layer
    unit_m = np.array(layer.settings.source(None, extent).unit_m)
    sides_m = unit_m * (extent.width, extent.height)
    px_per_m = MAP_PX / (sides_m.max() or 1)
    width, height = sides_m * px_per_m

    def on_page(points: np.ndarray) -> np.ndarray:
        return np.asarray((points - (extent.west, extent.north)) * unit_m * (1, -1) * px_per_m)

    parts = [f'<rect width="{width:.1f}" height="{height:.1f}" fill="#fff"/>']
    for source in layer.settings.sources:
        if part := extent.intersection(source.extent):
            (left, bottom), (right, top) = on_page(np.reshape(part, (2, 2)))
            shape = max(1, round(bottom - top)), max(1, round(right - left))
            if image := pictures.of_ground(source.name, part, shape):
                parts.append(
                    f'<image x="{left:.1f}" y="{top:.1f}" width="{right - left:.1f}" '
                    f'height="{bottom - top:.1f}" preserveAspectRatio="none" href="{image}"/>'
                )
    labels = []
    for outline in outlines:
        polygons = [[*map(on_page, part)] for part in Shape.of(outline.shape).parts]
        parts.append(_outline(outline, [ring for polygon in polygons for ring in polygon]))
        labels.append(
            _label(outline.label, max(polygons, key=lambda own: np.ptp(own[0], 0).prod()))
        )
    whole_width = max(width, MIN_WIDTH_PX)
    used = {outline.look for outline in outlines}
    keys = "".join(_key(look) for look in legend if look in used)
    foot = _foot(px_per_m, whole_width, height, is_placed=bool(layer.crs_wkt))
    return (
        f'<figure class="map"><svg viewBox="0 0 {whole_width:.0f} {height + FOOT_PX:.0f}" '
        f'role="img" aria-label="Map"><svg width="{width:.1f}" height="{height:.1f}">'
        f"{''.join(parts + labels)}</svg>{foot}</svg>"
        f'<figcaption class="legend">{escape(heading)}{keys}</figcaption></figure>'
    )


def _outline(outline: Outline, rings: Sequence[np.ndarray]) -> str:
    steps = []
    for ring in (ring.round(1) + 0.0 for ring in rings):  # The sum leaves no negative zero.
        distinct = ring[:-1][np.diff(ring, axis=0).any(1)] if np.ptp(ring, 0).any() else ring[:1]
        steps.append(f"M{' '.join(f'{x:g},{y:g}' for x, y in distinct.tolist())}Z")
    path = (
        f'<path d="{"".join(steps)}" {outline.look.svg}><title>{escape(outline.tip)}</title></path>'
    )
    return f'<a href="#tile-{escape(outline.label)}">{path}</a>' if outline.has_card else path


def _label(text: str, rings: Sequence[np.ndarray]) -> str:
    """Put text in the middle of the widest stretch of a polygon at half its height."""
    if not text or np.ptp(rings[0][:, 0]) < MIN_LABELLED_PX:
        return ""
    y = (rings[0][:, 1].min() + rings[0][:, 1].max()) / 2
    edges = np.concatenate([np.c_[ring[:-1], ring[1:]] for ring in rings])
    x0, y0, x1, y1 = edges[(edges[:, 1] <= y) != (edges[:, 3] <= y)].T
    spans = np.sort(x0 + (x1 - x0) * (y - y0) / (y1 - y0)).reshape(-1, 2)
    x = spans[np.diff(spans).argmax()].mean() if len(spans) else rings[0][0, 0]
    return f'<text class="label" x="{x:.0f}" y="{y + 8:.0f}">{escape(text)}</text>'


def _foot(px_per_m: float, width: float, top: float, *, is_placed: bool) -> str:
    """Draw a scale bar of a round length, and the arrow to grid north if the map has one."""
    most_m = width / 4 / px_per_m
    power = 10 ** math.floor(math.log10(most_m))
    metres = max(step * power for step in (1, 2, 5) if step * power <= most_m)
    text = f"{metres / 1000:g} km" if metres >= 1000 else f"{metres:g} m"
    length = metres * px_per_m
    arrow = f'<path d="M{width - 12:.0f},12l8,26 -8,-7 -8,7Z"/>'
    north = f'{arrow}<text x="{width - 44:.0f}" y="34">N</text>'
    return (
        f'<g transform="translate(0 {top:.0f})">'
        f'<path class="scale" d="M1,20v12h{length:.1f}v-12" fill="none" stroke="#000"/>'
        f'<text x="{length + 10:.0f}" y="34">{text}{"" if is_placed else " (assumed)"}</text>'
        f"{north * is_placed}</g>"
    )


def _key(look: Look) -> str:
    ground = '<rect width="20" height="20" fill="#8c9196"/>'
    swatch = f'<svg viewBox="0 0 20 20">{ground}<path d="M1,1h18v18h-18Z" {look.svg}/></svg>'
    return f"<span>{swatch}{escape(look.meaning)}</span>"
