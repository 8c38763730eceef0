"""One chip with its caption. Selecting a word shows where the decoder looked as it said it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from qgis.core import QgsFeedback
from qgis.PyQt.QtGui import QPixmap
from qgis.PyQt.QtWidgets import QDialog, QLabel, QListView, QListWidget, QVBoxLayout, QWidget

from ...core.captioning.captioner import Description
from ...core.imagery.resample import resize
from ...core.layer.store import UNFAMILIAR
from ...models.folder import ModelFolder
from ..text import tr
from ..widgets import Note, to_image
from ..worker.client import WorkerCaptioner
from ..worker.environment import require_python

SHOWN_PX = 336
DIMMEST = 0.2  # The brightness of a place that got no attention.


@dataclass(frozen=True)
class Inspection:
    """What the model makes of a chip."""

    chip: np.ndarray
    caption: str
    description: Description
    attention: np.ndarray  # (words, side, side)


def inspect(
    chip: np.ndarray, model: ModelFolder, caption: str, feedback: QgsFeedback
) -> Inspection:
    """Follow the decoder through `caption`, or through its own if that is empty."""
    with WorkerCaptioner(require_python(), model, "cpu", feedback) as captioner:
        (description,) = captioner.describe(chip[None])
        caption = caption or description.caption
        return Inspection(chip, caption, description, captioner.attention(chip, caption))


class Inspector(QDialog):
    """A small window that stays open beside the map."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("What the model sees"))
        self._inspection: Inspection | None = None
        self.picture, self.words, self.note = QLabel(), QListWidget(), Note()
        self.picture.setFixedSize(SHOWN_PX, SHOWN_PX)
        self.words.setFlow(QListView.Flow.LeftToRight)
        self.words.setWrapping(True)
        self.words.setResizeMode(QListView.ResizeMode.Adjust)
        self.words.setFixedSize(SHOWN_PX, 4 * self.fontMetrics().height() + 8)
        self.words.currentRowChanged.connect(self._draw)
        layout = QVBoxLayout(self)
        for widget in (self.picture, self.words, self.note):
            layout.addWidget(widget)

    def show_waiting(self) -> None:
        """Open, with nothing to show yet."""
        self._inspection = None
        self.words.clear()
        self.picture.clear()
        self.note.show_text(tr("Looking…"))
        self.show()

    def show_inspection(self, inspection: Inspection) -> None:
        """Show a chip and its words."""
        self._inspection, said = inspection, inspection.description
        self.words.clear()
        self.words.addItems(inspection.caption.split())
        self._draw(-1)
        verdict = tr("Theme: {theme}. Confidence: {confidence:.0%}.").format(**vars(said))
        if said.theme == UNFAMILIAR:
            verdict = tr("The model learnt from nothing like this. Do not trust the caption.")
        self.note.show_text(verdict + "\n" + tr("Select a word to see where the decoder looked."))

    def _draw(self, word: int) -> None:
        if self._inspection is None:
            return
        shape = SHOWN_PX, SHOWN_PX
        image = resize(self._inspection.chip.transpose(2, 0, 1).astype(np.float32), shape)
        if word >= 0:
            weights = resize(self._inspection.attention[word], shape)
            image = image * (DIMMEST + (1 - DIMMEST) * weights / weights.max())
        self.picture.setPixmap(
            QPixmap.fromImage(to_image(image.astype(np.uint8).transpose(1, 2, 0)))
        )
