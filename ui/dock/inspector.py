"""One chip with its caption. Selecting a word shows where the decoder looked as it said it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from qgis.core import QgsFeedback
from qgis.PyQt.QtGui import QPixmap
from qgis.PyQt.QtWidgets import QDialog, QLabel, QListView, QListWidget, QVBoxLayout, QWidget

from ...core.imagery.resample import resize
from ...core.jobs.inspect import Inspection
from ...core.layer.schema import UNFAMILIAR
from ..backend.backend import QgisBackend
from ..tasks import Say, Task, Tasks
from ..text import tr
from ..widgets import Note, to_image

SHOWN_PX = 336
DIMMEST = 0.2  # The brightness of a place that got no attention.


class Inspector(QDialog):
    """A small window that stays open beside the map."""

    def __init__(self, tasks: Tasks, parent: QWidget) -> None:
        super().__init__(parent)
        self._tasks = tasks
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

    def start(self, backend: QgisBackend, inspect: Callable[[], Inspection]) -> Task:
        """Open, and show what `inspect` returns once it has run in the background."""

        def work(feedback: QgsFeedback, say: Say) -> Inspection:
            backend.report_to(feedback, say)
            return inspect()

        self._clear()
        self.note.show_text(tr("Looking…"))
        task = self._tasks.replace("inspect", work)
        task.succeeded.connect(self._show_inspection)
        task.failed.connect(self.note.show_error)
        return task

    def show_error(self, text: str) -> None:
        """Open, and say why there is nothing to show."""
        self._clear()
        self.note.show_error(text)

    def _clear(self) -> None:
        self._inspection = None
        self.words.clear()
        self.picture.clear()
        self.show()

    def _show_inspection(self, inspection: Inspection) -> None:
        self._inspection, said = inspection, inspection.description
        self.words.clear()
        self.words.addItems(inspection.caption.split())
        self._draw(-1)
        verdict = tr("Theme: {theme}. Confidence: {confidence:.0%}.").format(**vars(said))
        if said.theme == UNFAMILIAR:
            verdict = tr("The model learnt from nothing like this. Do not trust the caption.")
        if inspection.tag_labels:
            verdict += "\n" + tr("Tags: {tags}.").format(tags=", ".join(inspection.tag_labels))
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
