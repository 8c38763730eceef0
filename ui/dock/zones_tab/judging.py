"""Shows the tiles of a quick check one by one, and takes a key for each."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from qgis.core import QgsFeedback
from qgis.PyQt.QtCore import QPoint, QRect, Qt, pyqtSignal
from qgis.PyQt.QtGui import QImage, QKeySequence, QPainter, QPaintEvent
from qgis.PyQt.QtWidgets import QAction, QProgressBar, QPushButton, QVBoxLayout, QWidget

from ....core.errors import TileScribeError
from ....core.export.report_pictures import ReportPictures
from ....core.zones.quick_check import MAX_SIZE, DrawnTile, QuickCheck
from ....core.zones.sampling import NO, UNJUDGED, UNSURE, YES
from ...backend import layer_cache
from ...backend.backend import QgisBackend
from ...tasks import Say, Tasks, explain
from ...text import tr
from ...widgets import Note, button, row, to_image

PICTURE_PX, READ_AHEAD, MORE_TILES = 448, 3, 30


class _Picture(QWidget):
    """An image, as large as fits."""

    def __init__(self) -> None:
        super().__init__()
        self.image: QImage | None = None
        self.setMinimumSize(150, 150)

    def paintEvent(self, _event: QPaintEvent) -> None:
        if self.image:
            size = self.image.size().scaled(self.size(), Qt.AspectRatioMode.KeepAspectRatio)
            frame, painter = QRect(QPoint(), size), QPainter(self)
            frame.moveCenter(self.rect().center())
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(frame, self.image)
            painter.end()


class Judging(QWidget):
    """It shows nothing of the model's, and no estimate until the end: both would sway the eye."""

    finished = pyqtSignal()

    def __init__(self, tasks: Tasks) -> None:
        super().__init__()
        self._tasks, self._is_reading = tasks, False
        self._images: dict[str, QImage | str] = {}  # By label: the picture, or why there is none.
        self.question, self.status, self.picture = Note(), Note(), _Picture()
        self.progress = QProgressBar()
        self.progress.setFormat(tr("%v of %m judged"))
        self.yes = self._command(tr("Yes"), "Y", partial(self._answer, YES))
        self.no = self._command(tr("No"), "N", partial(self._answer, NO))
        self.unsure = self._command(tr("Unsure"), "U", partial(self._answer, UNSURE))
        self.undo = self._command(tr("Undo"), "Z", self._undo)
        self.more = button(tr("{count} more").format(count=MORE_TILES), self._judge_more)
        self.back = button(tr("Close"), self.finished.emit)
        font = self.question.font()
        font.setBold(True)
        self.question.setFont(font)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        layout = QVBoxLayout(self)
        layout.addWidget(self.question)
        layout.addWidget(self.picture, 1)
        layout.addLayout(row(self.yes, self.no, self.unsure))
        layout.addWidget(self.progress)
        layout.addWidget(self.status)
        layout.addLayout(row(self.undo, self.more, None, self.back))

    def start(self, check: QuickCheck) -> None:
        """Go on with a check from its first tile that has no answer."""
        backend, layer = QgisBackend(), check.layer
        self.check, self._images = check, {}
        rasters = backend.find_rasters(layer.settings.sources)
        self._pictures = ReportPictures(layer, backend, rasters, [])
        self._show_next()

    def _command(self, label: str, key: str, command: Callable[[], None]) -> QPushButton:
        made, action = button(f"{label} ({key})", command), QAction(self)
        made.setFocusPolicy(Qt.FocusPolicy.NoFocus)  # Once disabled, it would pass the focus on.
        action.setShortcut(QKeySequence(key))
        action.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        action.setAutoRepeat(False)  # A key that is held down must not answer for unseen tiles.
        action.triggered.connect(made.click)
        self.addAction(action)
        return made

    def _answer(self, answer: int) -> None:
        self._save(self.check.waiting[0], answer)

    def _undo(self) -> None:
        self._save(self.check.judged[-1], UNJUDGED)

    def _save(self, tile: DrawnTile, answer: int) -> None:
        was_current = layer_cache.is_current(self.check.layer)
        try:
            self.check.record({tile.label: answer})
        except TileScribeError as error:
            self.status.show_error(explain(error))
            return
        if was_current:
            layer_cache.mark_current(self.check.layer)
        self._show_next()

    def _judge_more(self) -> None:
        self.check.size = min(len(self.check.judged) + MORE_TILES, MAX_SIZE)
        self.setFocus()
        self._show_next()

    def _show_next(self) -> None:
        waiting, judged = self.check.waiting, len(self.check.judged)
        shown = self._images.get(waiting[0].label) if waiting else None
        self.picture.image = shown if isinstance(shown, QImage) else None
        self.picture.update()
        for answer in (self.yes, self.no, self.unsure):
            answer.setVisible(bool(waiting))
        self.yes.setEnabled(self.picture.image is not None)
        self.no.setEnabled(self.picture.image is not None)
        self.unsure.setEnabled(shown is not None)
        self.undo.setEnabled(judged > 0)
        self.more.setVisible(not (waiting or self.check.is_exhausted) and judged < MAX_SIZE)
        self.progress.setRange(0, judged + len(waiting))
        self.progress.setValue(judged)
        self.question.show_text(self.check.subject.question if waiting else str(self.check))
        self.status.show_error(shown if isinstance(shown, str) else "")
        self._read([tile for tile in waiting[:READ_AHEAD] if tile.label not in self._images])

    def _read(self, tiles: list[DrawnTile]) -> None:
        """Read pictures in the background. One task runs at a time, as a provider needs."""
        if self._is_reading or not tiles:
            return
        pictures, images, (label, hit, _) = self._pictures, self._images, tiles[0]

        def work(_feedback: QgsFeedback, _say: Say) -> None:
            try:
                images[label] = to_image(pictures.pixels(hit.record, PICTURE_PX))
            except Exception as error:  # Without an entry, it would be asked for again and again.
                images[label] = explain(error)

        self._is_reading = True
        self._tasks.start("", work).ended.connect(self._was_read)

    def _was_read(self) -> None:
        self._is_reading = False
        self._show_next()
