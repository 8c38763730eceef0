"""A summary in words and tables, as the report and the dock show it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..zones.quick_check import Checked
from ..zones.subjects import NO_CAPTION, Subject
from ..zones.summary import Summary
from ..zones.units import ground_size, interval, percent, tile_count
from .page import Figures, sentence_case

MAX_THEME_COLUMNS = 6
LEAST_SHARE = 0.01  # A rarer tag gets no row.


def answers(summary: Summary, subject: Subject | None) -> list[str]:
    """Say what the zones together show of `subject`, or else of the themes."""
    shares, count = summary.shares, len(summary)
    ground = (
        f"{f'The {count:,} zones cover' if count > 1 else 'The ground measures'} "
        f"{ground_size(summary.areas_m2[-1])}, of which {percent(1 - shares[NO_CAPTION][-1])} is "
        "captioned."
    )
    if subject:
        ground += (
            f" By the model, tiles with “{subject.label}” cover {percent(shares[subject][-1])}."
        )
    elif themes := present_themes(summary)[:3]:
        largest = (f"{theme.label} ({percent(shares[theme][-1])})" for theme in themes)
        ground += f" By the model, the main themes are {', '.join(largest)}."
    return [
        ground,
        *(str(check) for each, check in summary.checks.items() if subject in (None, each)),
    ]


def present_themes(summary: Summary) -> list[Subject]:
    """List the themes that have any ground, the largest first."""
    present = [theme for theme in summary.subjects.themes[:-1] if summary.shares[theme][-1] > 0]
    return sorted(present, key=lambda theme: -summary.shares[theme][-1])


def _zone_figures(
    summary: Summary, title: str, columns: dict[str, Sequence[str]], note: str
) -> Figures:
    """Return a table of each zone's area and `columns`, which end with all zones together."""
    names = [*(f"{n}. {name}" for n, name in enumerate(summary.names, 1)), "All zones"]
    sizes, missing = map(ground_size, summary.areas_m2), _percents(summary.shares[NO_CAPTION])
    *rows, total = (
        [name, size, share, *(cells if tiles else "–" * len(cells))]
        for tiles, name, size, share, *cells in zip(
            summary.tile_counts, names, sizes, missing, *columns.values()
        )
    )
    header = ["Zone", "Area", "Not captioned", *columns]
    return Figures(title, header, rows, note, total if len(rows) > 1 else ())


def _percents(shares: np.ndarray) -> list[str]:
    return ["–" if np.isnan(share) else percent(share) for share in shares]


def subject_figures(summary: Summary, subject: Subject) -> Figures:
    """Return the share of `subject` in each zone: by the model, and as checked."""
    columns: dict[str, Sequence[str]] = {"Model's share": _percents(summary.shares[subject])}
    note = "Shares are of a zone's whole area."
    if results := summary.checked.get(subject):
        headers = "Checked share", "95% interval", "Tiles judged"
        columns.update(zip(headers, zip(*map(_checked_cells, results))))
        note += " A zone with few judged tiles has a wide interval, and one with none has none."
    columns["Tiles expected"] = [*map(tile_count, summary.counts[subject])]
    return _zone_figures(summary, f"{sentence_case(subject.label)} by zone", columns, note)


def _checked_cells(result: Checked | None) -> tuple[str, str, str]:
    if result is None:
        return "–", "–", "0"
    return percent(result.share.value), interval(result.share, percent), f"{result.judged:,}"


def theme_figures(summary: Summary) -> Figures:
    """Return the share of each theme in each zone."""
    themes = present_themes(summary)
    columns = {sentence_case(t.label): summary.shares[t] for t in themes[:MAX_THEME_COLUMNS]}
    if others := [summary.shares[theme] for theme in themes[MAX_THEME_COLUMNS:]]:
        columns["Other"] = np.sum(others, axis=0)
    note = "By the model and any reviews. Rejected and failed tiles count as not captioned."
    texts: dict[str, Sequence[str]] = {name: _percents(own) for name, own in columns.items()}
    return _zone_figures(summary, "Themes by zone", texts, note)


def tag_figures(summary: Summary, scope: str) -> list[Figures]:
    """Return the collections and the commoner tags in all zones, which are called `scope`."""
    shares, subjects = summary.shares, summary.subjects
    tags = [tag for tag in subjects.tags if shares[tag][-1] >= LEAST_SHARE]
    rows = [
        [
            subject.label + " (collection)" * (subject in subjects.collections),
            percent(shares[subject][-1]),
            tile_count(summary.counts[subject][-1]),
        ]
        for subject in [*subjects.collections, *sorted(tags, key=lambda tag: -shares[tag][-1])]
    ]
    note = (
        "By the model's chances and any reviews. A tile shows several things, so the shares add up "
        f"to more than 100%. Tags under {LEAST_SHARE:.0%} are left out."
    )
    header = "Thing", "Share of the ground whose tiles show it", "Tiles expected"
    return [Figures(f"Things seen in {scope}", header, rows, note)] if rows else []
