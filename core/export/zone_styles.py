"""The colours of zones, on a report's map and in QGIS."""

from __future__ import annotations

import numpy as np

from ..layer.style import THEME_COLOURS, Band, Fill, categorized, graduated, qml
from ..zones.subjects import Subject
from ..zones.summary import MAIN_THEME, Summary

OTHER_COLOUR = "#999999"
RAMP = ("#fff7d6", "#fdcb6e", "#f08a3c", "#cf3f3a", "#7a1446")
TOP_SHARES = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0)  # Each divides into round fifths.
ALPHA = 140


def share_bands(shares: np.ndarray) -> list[Band]:
    """Return five even bands that reach from none to the largest of `shares`."""
    top = next((top for top in TOP_SHARES if top >= np.nanmax(shares)), 1.0)
    edges = np.linspace(0, top, len(RAMP) + 1).round(6).tolist()
    return [
        Band(low, high, f"{100 * low:g} to {100 * high:g}%", Fill(colour, ALPHA, 255))
        for low, high, colour in zip(edges, edges[1:], RAMP)
    ]


def zone_style(summary: Summary, subject: Subject | None) -> str:
    """Return the QML that shades each zone by its share of `subject`, or else by its main theme."""
    if subject:
        field = f'"{summary.share_field(subject)}"'
        return qml(graduated(field, share_bands(summary.shares[subject])))
    fills = {theme: Fill(colour, ALPHA, 255) for theme, colour in THEME_COLOURS.items()}
    return qml(categorized(MAIN_THEME, fills, others=Fill(OTHER_COLOUR, 0, 255)))
