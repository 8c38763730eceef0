"""What a run would do: a few real chips, their size on the ground, the count and the time."""

from __future__ import annotations

import numpy as np
from qgis.PyQt.QtGui import QPixmap
from qgis.PyQt.QtWidgets import QLabel, QVBoxLayout, QWidget

from ....core.captioning.placement import Placement
from ....core.captioning.plan import Plan
from ... import settings
from ...text import tr
from ...widgets import Note, row, to_image

CHIPS, SHOWN_PX = 3, 84
FRAMING_SECONDS = 0.015  # What it takes to cut a feature out of a chip, beyond a tile's time.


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
        self._show_chips(chips)
        seconds = plan.tile_count / settings.tiles_per_second(plan.model.name).get()
        seconds += plan.tile_count * FRAMING_SECONDS if plan.placement else 0
        figures = tr("{work} About {time}.").format(
            work=_features(plan.placement) if plan.placement else _tiles(plan),
            time=_duration(seconds) + ("" if plan.source.info.shape else tr(", plus downloading")),
        )
        if plan.placement and chips:
            figures += " " + tr(
                "The model sees a feature's reflections in place of its neighbours."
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


def _tiles(plan: Plan) -> str:
    sides_m = (grid.resolution_m * plan.request.chip_px for grid in plan.grids)
    return tr("{count} tiles, each {metres} m across.").format(
        count=f"{plan.tile_count:,}", metres=" / ".join(f"{side_m:,.0f}" for side_m in sides_m)
    )


def _features(placement: Placement) -> str:
    resolutions_m = [one.resolution_m for one in placement.features if one.resolution_m]
    sides_m = (f"{extreme(resolutions_m) * placement.chip_px:,.0f}" for extreme in (min, max))
    count, chips = len(placement.features), placement.chip_count
    text = tr("{features}, in {chips} {metres} m across.").format(
        features=tr("1 feature") if count == 1 else tr("{} features").format(f"{count:,}"),
        chips=tr("1 chip") if chips == 1 else tr("{} chips").format(f"{chips:,}"),
        metres=tr(" to ").join(dict.fromkeys(sides_m)),
    )
    if blank := count - len(resolutions_m):
        text += " " + tr("No imagery or no geometry for {count} of them.").format(
            count=f"{blank:,}"
        )
    return text


def _duration(seconds: float) -> str:
    if seconds < 90:
        return tr("{count} seconds").format(count=round(seconds) + 2)
    if seconds < 5400:
        return tr("{count} minutes").format(count=round(seconds / 60))
    return tr("{count} hours").format(count=round(seconds / 3600))
