"""The report of a summary, and the sheet of tiles that a quick check asks about."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..geometry import Bounds
from ..layer.hits import Hit
from ..layer.style import THEME_COLOURS
from ..zones.quick_check import QuickCheck
from ..zones.subjects import THEME, Subject
from ..zones.summary import Summary
from .page import Card, Page, sentence_case
from .report_map import Look, Outline, draw_map
from .report_parts import checked_figures, how_captioned, how_checked, imagery_name, tile_card
from .report_pictures import ReportPictures
from .zone_figures import answers, present_themes, subject_figures, tag_figures, theme_figures
from .zone_styles import OTHER_COLOUR, share_bands

MAX_ZONE_ROWS, MAX_MAPPED_ZONES = 500, 5000
EXAMPLES, MAX_JUDGED_CARDS = 8, 200
SHEET_PX = 336
_ANSWERS = ("no", "yes", "unsure")
_HOW_SUMMED = (
    "Areas are on the WGS 84 ellipsoid. Part of a tile counts by its area. Ground under several "
    "tiles counts once, for the finest and nearest. A theme's share is of the ground whose tiles "
    "have it as their main thing. A tag's or a collection's is of the ground whose tiles show it "
    "at all, each weighted by its chance."
)


def write_report(
    summary: Summary, pictures: ReportPictures, path: Path, subject: Subject | None, title: str
) -> None:
    """Write the report of `subject` in each zone, or else of all themes."""
    layer, checks = summary.overlay.layer, list(summary.checks.values())
    scope = "all zones" if len(summary) > 1 else summary.names[0]
    where = "each zone" if len(summary) > 1 else "the ground"
    topic = sentence_case(subject.label) if subject else "Land cover"
    if len(summary) > MAX_ZONE_ROWS:
        summary.notices.append(f"The report's tables list the first {MAX_ZONE_ROWS} zones only.")
    map_html, cards = _map(summary, pictures, subject), _cards(summary, pictures, subject)
    shown = dict.fromkeys([*filter(None, [subject]), *summary.checks])
    tables = [
        *(subject_figures(summary, each) for each in shown if each in summary.shares),
        *checked_figures(checks, scope),
        theme_figures(summary),
        *tag_figures(summary, scope),
    ]
    Page(
        title=title or f"{topic}{' by zone' * (len(summary) > 1)} in {imagery_name(layer)}",
        question=f"How much of {where} shows “{subject.label}”?"
        if subject
        else f"What covers {where}?",
        answers=answers(summary, subject),
        map_html=map_html,
        notices=pictures.public_notices,
        figures=[replace(table, rows=table.rows[:MAX_ZONE_ROWS]) for table in tables],
        cards=cards,
        method={"Sums": _HOW_SUMMED, "Accuracy": how_checked(checks), **how_captioned(layer)},
    ).write(path)


def write_sheet(check: QuickCheck, pictures: ReportPictures, path: Path) -> None:
    """Write the tiles to judge next. It shows nothing of the model's, which would sway the eye."""
    cards = [
        pictures.card(label, hit.record, SHEET_PX, text="☐ yes ☐ no ☐ unsure")
        for label, hit, _ in check.waiting
    ]
    Page(
        title=f"Quick check of “{check.subject.label}” in {imagery_name(pictures.layer)}",
        question=check.subject.question,
        answers=["Answer for each tile in turn, and give TileScribe the answers by their labels."],
        notices=pictures.public_notices,
        cards={"The tiles to judge": cards},
        method={"Sample": f"Drawn at random, with seed {check.draw.seed}."},
    ).write(path)


def _map(summary: Summary, pictures: ReportPictures, subject: Subject | None) -> str:
    overlay, count = summary.overlay, min(len(summary), MAX_MAPPED_ZONES)
    if count < len(summary):
        summary.notices.append(f"The report's map shows the first {MAX_MAPPED_ZONES:,} zones only.")
    uncaptioned = Look("Not captioned", "#ffffff", 0, "#000000", is_dashed=True)
    if subject:
        bands = share_bands(summary.shares[subject])
        legend = [Look(band.label, band.fill.colour, 0.6, "#000") for band in bands]
        numbers = np.digitize(summary.shares[subject], [band.high for band in bands[:-1]], True)
        looks = [legend[number] for number in numbers]
    else:
        looks = [
            Look(theme.label, THEME_COLOURS.get(theme.name, OTHER_COLOUR), 0.45, "#000")
            for theme in summary.main_themes
        ]
        legend = sorted(set(looks))
    whole = Bounds.around(overlay.layer.bounds)
    whole = whole.grown(max(whole.width, whole.height) / 50)
    zones = overlay.regions[-1].within(whole)
    near = zones.bounds if zones.area else whole
    extent = whole.intersection(near.grown(max(near.width, near.height) / 20)) or whole
    outlines = [
        Outline(shape, look if tiles else uncaptioned, str(number) * (count > 1), name)
        for number, region, look, tiles, name in zip(
            range(1, count + 1), overlay.regions, looks, summary.tile_counts, summary.names
        )
        if (shape := region.within(extent).shape)
    ]
    if beyond := count - len(outlines):
        summary.notices.append(f"{beyond:,} of the zones cannot be seen on the report's map.")
    heading = f"Share of “{subject.label}”, by the model:" if subject else "Main theme:"
    return draw_map(pictures, extent, outlines, [*legend, uncaptioned], heading)


def _cards(
    summary: Summary, pictures: ReportPictures, subject: Subject | None
) -> dict[str, list[Card]]:
    """Show the judged tiles, or else some that the model is surest of."""
    layer, subjects = summary.overlay.layer, summary.subjects
    if subject and (check := summary.checks.get(subject)):
        judged = check.judged
        cards = [
            pictures.card(
                label, hit.record, text=f"Judged {_ANSWERS[answer]}", notes=[hit.tile_id or ""]
            )
            for label, hit, answer in judged[:MAX_JUDGED_CARDS]
        ]
        return {f"The {'first ' * (len(cards) < len(judged))}tiles of the random sample": cards}
    positions = np.unique(summary.overlay.together.positions)
    confidences = np.nan_to_num(np.array([*layer.columns["confidence"]], float)[positions], nan=1)
    shown = [subject] if subject else present_themes(summary)[:EXAMPLES]
    best = []
    for each in shown:
        chances = subjects.chances(each)[positions]
        ranks = np.argsort(-chances * (confidences if each.kind == THEME else 1), kind="stable")
        ranks = ranks[chances[ranks] >= 0.5]
        best += positions[ranks[: EXAMPLES // len(shown)]].tolist()
    cards = [tile_card(pictures, f"E{n}", Hit(layer, at)) for n, at in enumerate(best, 1)]
    return {"Examples: the tiles that the model is surest of": cards}
