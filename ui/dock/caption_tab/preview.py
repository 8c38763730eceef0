"""What a run would do: a few real chips, their size on the ground, the count and the time."""

from __future__ import annotations

import numpy as np
from qgis.PyQt.QtGui import QPixmap
from qgis.PyQt.QtWidgets import QLabel, QVBoxLayout, QWidget

from ....core.captioning.plan import Plan
from ... import settings
from ...text import tr
from ...widgets import Note, row, to_image

CHIPS, SHOWN_PX = 3, 84


class Preview(QWidget):
    """Shows what the job `preview` returned."""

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
        chip_px = plan.request.chip_px
        self._show_chips(chips)
        seconds = plan.tile_count / settings.tiles_per_second(plan.model.name).get()
        figures = tr("{count} tiles, each {metres} m across. About {time}.").format(
            count=f"{plan.tile_count:,}",
            metres=" / ".join(f"{grid.resolution_m * chip_px:,.0f}" for grid in plan.grids),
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
