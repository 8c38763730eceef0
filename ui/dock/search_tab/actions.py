"""What can be done with the hits: review them, look closer, and hand them on."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QAction, QInputDialog, QMenu, QToolBar, QToolButton

from ....core.errors import QueryError, TileScribeError
from ....core.jobs.review import review
from ....core.layer import reviews
from ....core.layer.hits import Hit
from ....core.layer.record import Record
from ...backend.verdicts import save_verdicts
from ...tasks import explain
from ...text import tr
from ...widgets import tooltip
from .gallery import Gallery


class HitActions(QToolBar):
    """The buttons under the gallery, its context menu and its keys.

    It saves verdicts itself, and asks for all else by a signal.
    """

    failed = pyqtSignal(str)
    # These carry the chosen hits.
    like_wanted = pyqtSignal(object)
    unlike_wanted = pyqtSignal(object)
    attention_wanted = pyqtSignal(object)

    def __init__(self, gallery: Gallery) -> None:
        super().__init__()
        self._gallery = gallery
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
        self.accept = self._on_chosen(tr("Accept"), "A", partial(self._review, reviews.accept))
        self.correct = self._on_chosen(tr("Correct…"), "C", self._correct)
        self.reject = self._on_chosen(tr("Reject"), "R", partial(self._review, reviews.reject))
        self.like = self._on_chosen(tr("More like this"), "M", self.like_wanted.emit)
        self.unlike = self._on_chosen(tr("Less like this"), "L", self.unlike_wanted.emit)
        self.look = self._on_chosen(
            tr("Where did the model look?"), "W", self.attention_wanted.emit
        )
        self.addActions([self.accept, self.correct, self.reject])
        self.more_menu, self.export_menu = self._add_menu(tr("More")), self._add_menu(tr("Export"))
        self.more_menu.addActions([self.like, self.unlike, self.look])
        self.setMinimumWidth(self.sizeHint().width())  # Menus cannot overflow.
        gallery.doubleClicked.connect(self.correct.trigger)

    def add_group(self, menu: QMenu, commands: Mapping[str, Callable[[], object]]) -> None:
        """Add commands to one of the menus, by their labels. Their errors go to `failed`."""
        menu.addSeparator()
        menu.addActions([self._action(label, command) for label, command in commands.items()])

    def _action(self, label: str, command: Callable[[], object]) -> QAction:
        def guarded() -> None:
            try:
                command()
            except TileScribeError as error:
                self.failed.emit(explain(error))

        action = QAction(label, self)
        action.triggered.connect(guarded)
        return action

    def _on_chosen(self, label: str, key: str, command: Callable[[list[Hit]], object]) -> QAction:
        def on_chosen() -> None:
            if not (hits := self._gallery.chosen()):
                raise QueryError(tr("No tile is chosen. Click one in the list first."))
            command(hits)

        action = self._action(label, on_chosen)
        action.setShortcut(key)
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        action.setToolTip(f"{label} ({key})")
        self._gallery.addAction(action)
        return action

    def _add_menu(self, label: str) -> QMenu:
        opener = QToolButton()
        opener.setText(label)
        opener.setMenu(QMenu(opener))
        opener.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.addWidget(opener)
        return opener.menu()

    def _correct(self, hits: list[Hit]) -> None:
        tile, dialog = hits[0].record, QInputDialog(self)
        dialog.setWindowTitle(tr("Correct the caption"))
        label = tr("The model said: {model_caption}").format(model_caption=tile.model_caption)
        dialog.setLabelText(tooltip(label))
        dialog.setTextValue(tile.caption or tile.model_caption or "")
        dialog.resize(520, 0)
        if dialog.exec():
            self._review(partial(reviews.correct, text=dialog.textValue()), hits)

    def _review(self, judge: Callable[[Record], reviews.Verdict], hits: list[Hit]) -> None:
        review(hits, judge, save_verdicts)
        self._gallery.viewport().update()
        self._gallery.setFocus()
        if len(hits) == 1:
            self._gallery.choose(self._gallery.currentIndex().row() + 1)
