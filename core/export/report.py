"""The report of some tiles, such as a search's: its question, map, figures and tiles."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import numpy as np

from ..change import report as change
from ..errors import QueryError, StoreError
from ..geometry import Bounds
from ..layer.hits import Hit, Hits
from ..zones.draws import read_draws
from ..zones.ground import Ground
from ..zones.overlay import Overlay
from ..zones.quick_check import QuickCheck, answered_checks
from ..zones.subjects import COLLECTION, Subjects
from ..zones.units import ground_size, percent
from .batch import ExportBatch
from .page import Card, Figures, Page, sentence_case
from .report_map import Look, Outline, draw_map
from .report_parts import checked_figures, how_captioned, how_checked, imagery_name, tile_card
from .report_pictures import ReportPictures

MAX_CARDS, MAX_OUTLINES = 500, 20_000
STRONG_SCORE = 0.8
LISTED = Look("Listed tile", "#ffe100", 0.15)
STRONG = Look(f"Match of {STRONG_SCORE:.0%} or more", "#ffe100", 0.4)
WEAKER = Look("Weaker match", "#ffe100", 0.12)
CLOSEST = Look("Not a match: only among the closest", "#ffffff", 0, is_dashed=True)


def write_report(batch: ExportBatch, path: Path) -> None:
    """Write the report. Where the raster is out of reach, it has outlines and text only."""
    layer, hits, framing = batch.layer, batch.hits, batch.framing
    pictures = ReportPictures(layer, batch.backend, batch.rasters, batch.notices)
    matches = hits if hits.matched is None else hits.take(np.flatnonzero(hits.matched))
    cards, map_html, checks = _cards(batch, pictures), _map(batch, pictures), _checks(batch)
    name, is_ranked = imagery_name(layer), hits.scores is not None
    question = "Which tiles look like the examples?" if is_ranked else "What do these tiles show?"
    question = f"Where is “{hits.query}”?" if hits.query else question
    if layer.settings.before:
        question = f"{change.question(layer.settings)} {question * bool(hits.query)}".strip()
    Page(
        title=framing.title
        or (f"{sentence_case(hits.query)} in {name}" if hits.query else f"Tiles of {name}"),
        question=framing.question or question,
        answers=[framing.answer or _answer(hits, matches), *map(str, checks)],
        map_html=map_html,
        notices=pictures.public_notices,
        figures=[
            _figures(batch, matches),
            *framing.figures,
            *checked_figures(checks, "the whole layer"),
        ],
        cards=cards,
        method={
            "Query": hits.understood,
            "Area": "Only the tiles that touch a chosen area." if hits.area else "",
            **framing.method,
            "Accuracy": how_checked(checks),
            **how_captioned(layer),
        },
    ).write(path)


def _answer(hits: Hits, matches: Hits) -> str:
    counted = f"{len(matches):,} of {hits.total:,} tiles"
    if hits.scores is None:
        return f"{counted} are listed."
    closest = len(hits) - len(matches)
    return f"{counted} match." + f" {closest:,} more are only among the closest." * bool(closest)


def _figures(batch: ExportBatch, matches: Hits) -> Figures:
    layer, kind = batch.layer, "Tiles listed" if matches.scores is None else "Matches"
    reviewed = np.fromiter(map(bool, layer.columns["review"]), bool)[matches.positions].sum()
    rows = [[kind, f"{len(matches):,}"], ["Of those, reviewed", f"{reviewed:,}"]]
    with suppress(StoreError):  # The tiles were moved, so their units are unknown.
        own_m2 = Ground(layer, batch.toolkit, matches.positions, batch.feedback).area_m2
        whole_m2 = Ground(layer, batch.toolkit, None, batch.feedback).area_m2
        rows.append(["Ground under them, counted once", ground_size(own_m2)])
        rows.append(
            [f"Share of the layer's {ground_size(whole_m2)}", percent(own_m2 / (whole_m2 or 1))]
        )
    if (expected := batch.hits.expected) is None:
        return Figures("Figures", (), rows)
    note = (
        f"By the model's chances, about {expected.right:,.0f} of the {len(batch.hits):,} tiles in "
        f"this report fit the query, and {expected.missed:,.0f} of the others."
    )
    return Figures("Figures", (), rows, note)


def _checks(batch: ExportBatch) -> list[QuickCheck]:
    """Return the layer's quick check of the very thing that was searched for, if it has one."""
    layer, draws = batch.layer, read_draws(batch.layer.path)
    with suppress(QueryError, StoreError):
        names = [draw.subject.name for draw in draws if draw.subject.kind == COLLECTION]
        if draws and batch.hits.query:
            subject = Subjects(layer, dict.fromkeys(names, np.empty(0))).find(batch.hits.query)
            if own := [draw for draw in draws if draw.subject == subject]:
                return list(answered_checks(Overlay(layer, batch.toolkit), own).values())
    return []


def _cards(batch: ExportBatch, pictures: ReportPictures) -> dict[str, list[Card]]:
    shown = batch.hits[:MAX_CARDS]
    cards: dict[bool, list[Card]] = {True: [], False: []}
    for number, hit in enumerate(shown, 1):
        batch.feedback.progress(number, len(shown))
        cards[hit.is_match].append(tile_card(pictures, str(number), hit))
    if len(shown) < len(batch.hits):
        batch.notices.append(f"Thumbnails are shown for the first {MAX_CARDS} tiles only.")
    return {"The tiles": cards[True], "The closest tiles, which are no matches": cards[False]}


def _map(batch: ExportBatch, pictures: ReportPictures) -> str:
    """Draw the whole layer, or just the tiles' surroundings if they keep to a chosen area."""
    layer, hits = batch.layer, batch.hits
    outlines = [
        Outline(
            layer.footprint(hit.position),
            _look(hit),
            str(number) if number <= MAX_CARDS else "",
            hit.caption or "",
            has_card=number <= MAX_CARDS,
        )
        for number, hit in enumerate(hits[:MAX_OUTLINES], 1)
    ]
    if len(hits) > MAX_OUTLINES:
        batch.notices.append(f"The map outlines the first {MAX_OUTLINES:,} tiles only.")
    extent, own = Bounds.around(layer.bounds), Bounds.around(layer.bounds[hits.positions])
    if hits.area:
        extent = extent.intersection(own.grown(max(own.width, own.height) / 4)) or extent
    return draw_map(pictures, extent, outlines, [LISTED, STRONG, WEAKER, CLOSEST])


def _look(hit: Hit) -> Look:
    if hit.score is None:
        return LISTED
    return (STRONG if hit.score >= STRONG_SCORE else WEAKER) if hit.is_match else CLOSEST
