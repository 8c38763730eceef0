"""What a run would do: a few real chips, their size on the ground, the count and the time."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
from qgis.core import QgsFeedback
from qgis.PyQt.QtGui import QPixmap
from qgis.PyQt.QtWidgets import QLabel, QVBoxLayout, QWidget

from ....core.captioning.plan import Plan
from ....core.errors import ReadError
from ....core.imagery.chips import cut_chip
from ... import settings
from ...captioning import CaptionJob
from ...text import tr
from ...widgets import Note, row, to_image

CHIPS, SHOWN_PX = 3, 84


def look_ahead(job: CaptionJob, feedback: QgsFeedback) -> tuple[Plan, list[np.ndarray]]:
    """Plan the run, and cut a few of its chips."""
    plan = job.plan(feedback)
    chips: list[np.ndarray] = []
    spread = [(grid, grid.sample(3 * CHIPS)) for grid in plan.grids]
    for turn in range(3 * CHIPS):  # Some may be blank.
        grid, tiles = spread[len(chips) % len(spread)]
        if len(chips) < CHIPS and turn < len(tiles):
            with suppress(ReadError):
                chip = cut_chip(
                    plan.source, plan.rendering, grid, tiles[turn], plan.request.chip_px
                )
                chips += [] if chip is None else [chip]
    return plan, chips


class Preview(QWidget):
    """Shows what `look_ahead` found."""

    def __init__(self) -> None:
        super().__init__()
        self.note = Note()
        self.pictures = [QLabel() for _ in range(CHIPS)]
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(row(*self.pictures, None))
        layout.addWidget(self.note)
        for label in self.pictures:
            label.setScaledContents(True)
            label.setFixedSize(SHOWN_PX, SHOWN_PX)
            label.hide()

    def show_plan(self, found: tuple[Plan, list[np.ndarray]]) -> None:
        """Show the chips and the figures."""
        plan, chips = found
        self._show_chips(chips)
        seconds = plan.tile_count / settings.tiles_per_second(plan.model.name).get()
        figures = tr("{count} tiles, each {metres} m across. About {time}.").format(
            count=f"{plan.tile_count:,}",
            metres=" / ".join(f"{g.resolution_m * plan.request.chip_px:,.0f}" for g in plan.grids),
            time=_duration(seconds) + ("" if plan.source.info.shape else tr(", plus downloading")),
        )
        self.note.show_text("\n".join([figures, *plan.notices]))

    def show_problem(self, text: str) -> None:
        """Say why there is nothing to show."""
        self._show_chips([])
        self.note.show_text(text)

    def _show_chips(self, chips: list[np.ndarray]) -> None:
        for number, label in enumerate(self.pictures):
            label.setVisible(number < len(chips))
            if number < len(chips):
                label.setPixmap(QPixmap.fromImage(to_image(chips[number])))


def _duration(seconds: float) -> str:
    if seconds < 90:
        return tr("{count} seconds").format(count=round(seconds) + 2)
    if seconds < 5400:
        return tr("{count} minutes").format(count=round(seconds / 60))
    return tr("{count} hours").format(count=round(seconds / 3600))
