"""Check the model on a random sample of tiles, for an estimate with a 95% interval."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral
from pathlib import Path

import numpy as np

from ..backend import Backend
from ..errors import QueryError, StoreError
from ..export.report_pictures import ReportPictures
from ..export.zone_report import write_sheet
from ..feedback import SILENT, Feedback
from ..layer.pictures import Whereabouts
from ..layer.tile_layer import TileLayer
from ..toolkit import Vectors
from ..zones.draws import read_draws, save_new_draw
from ..zones.overlay import Overlay
from ..zones.quick_check import MAX_SIZE, SIZE, WHOLE_SHARE, QuickCheck
from ..zones.subjects import Subjects
from .collect import collection_chances
from .export import destination_for

MAX_SEED = 2**32 - 1


def check(  # noqa: PLR0913
    backend: Backend,
    layer: TileLayer,
    subject: str,
    zones: Vectors | None = None,
    *,
    answers: Mapping[str, int] | None = None,
    size: int = SIZE,
    seed: int | None = None,
    sheet: Path | None = None,
    rasters: Whereabouts | None = None,
    overwrite: bool = False,
    feedback: Feedback = SILENT,
) -> QuickCheck:
    """Go on with the layer's check of `subject` in the zones, or draw and save a new one.

    `answers` are by label or tile id: see `QuickCheck.record`. `sheet` is an HTML file to write,
    with pictures of the tiles to judge next. A `seed` other than the latest draw's draws anew.
    """
    if not (isinstance(size, Integral) and 1 <= size <= MAX_SIZE):
        raise QueryError(f"A sample cannot have {size} tiles. Give 1 to {MAX_SIZE:,}.")
    if not (seed is None or (isinstance(seed, Integral) and 0 <= seed <= MAX_SEED)):
        raise QueryError(f"The seed cannot be {seed}. Give a whole number from 0 to {MAX_SEED:,}.")
    if sheet:
        if sheet.suffix.lower() not in (".html", ".htm"):
            raise StoreError(f"The sheet is a web page, and {sheet.name} is not. End it in .html.")
        inputs = [zones.path] if zones and zones.path else []
        destination = destination_for(backend, layer, sheet, overwrite, rasters, inputs)
        destination.check()
    overlay = Overlay(layer, backend.toolkit, zones, feedback)
    subjects = Subjects(layer, collection_chances(backend, layer))
    quick = _resume_or_draw(overlay, subjects, subject, seed, may_draw=not answers)
    quick.size = size
    if answers:
        quick.record(answers)
    if sheet:
        notices: list[str] = []
        with destination.replacing() as draft:
            write_sheet(quick, ReportPictures(layer, backend, rasters, notices), draft)
        for notice in notices:
            feedback.notice(notice)
    return quick


def _resume_or_draw(
    overlay: Overlay, subjects: Subjects, text: str, seed: int | None, *, may_draw: bool
) -> QuickCheck:
    layer, subject = overlay.layer, subjects.find(text)
    positions, areas_m2, counts = overlay.together
    if not len(positions):
        raise QueryError("No tile lies in the zones. Choose zones on the captioned ground.")
    draws = (draw for draw in reversed(read_draws(layer.path)) if draw.subject == subject)
    checks = (QuickCheck(overlay, draw) for draw in draws)
    latest = next((quick for quick in checks if quick.reach >= WHOLE_SHARE), None)
    if latest and seed in (None, latest.draw.seed):
        return latest
    if not may_draw:
        raise QueryError(
            f"No sample has been drawn for “{subject.label}” with these zones and this seed. "
            "Give the same ones that listed the tiles, or first draw one by giving no answers."
        )
    # Large tiles matter most to a share, and all alike to a count. The mean serves both.
    sizes = np.bincount(
        positions, areas_m2 / (areas_m2.sum() or 1) + counts / counts.sum(), len(layer)
    )
    draw = save_new_draw(layer, subject, int(seed or 0), sizes, subjects.chances(subject))
    return QuickCheck(overlay, draw)
