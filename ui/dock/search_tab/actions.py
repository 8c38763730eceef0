"""What can be done with the hits: review them, look closer, and hand them on."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QAction, QInputDialog, QMenu, QToolBar, QToolButton

from ....core.errors import QueryError, TileScribeError
from ....core.jobs.review import give_verdicts, review
from ....core.layer import reviews
from ....core.layer.hits import Hit
from ....core.layer.record import Record
from ....core.layer.tile_layer import TileLayer
from ...backend.verdicts import save_verdicts
from ...tasks import explain
from ...text import tr
from ...widgets import tooltip
from .gallery import Change, Gallery


class GalleryActions(QToolBar):
    """The buttons under a gallery, its context menu and its keys. It starts with only Undo."""

    failed = pyqtSignal(str)
    undone_unseen = pyqtSignal()  # The hits that Undo changed are no longer listed.

    def __init__(self, gallery: Gallery) -> None:
        super().__init__()
        self._gallery = gallery
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
        self.undo = self._with_key(tr("Undo"), "Ctrl+Z", self._undo)

    def on_chosen(self, label: str, key: str, command: Callable[[list[Any]], object]) -> QAction:
        """Make an action that gives `command` the chosen hits. Its errors go to `failed`."""

        def on_chosen() -> None:
            if not (hits := self._gallery.chosen()):
                raise QueryError(tr("No tile is chosen. Click one in the list first."))
            command(hits)

        return self._with_key(label, key, on_chosen)

    def add_menu(self, label: str) -> QMenu:
        """Add a button that opens a menu."""
        opener = QToolButton()
        opener.setText(label)
        opener.setMenu(QMenu(opener))
        opener.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.addWidget(opener)
        self.setMinimumWidth(self.sizeHint().width())  # Menus cannot overflow.
        return opener.menu()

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

    def _with_key(self, label: str, key: str, command: Callable[[], object]) -> QAction:
        action = self._action(label, command)
        action.setShortcut(key)
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        action.setAutoRepeat(False)
        action.setToolTip(f"{label} ({key})")
        self._gallery.addAction(action)
        return action

    def _undo(self) -> None:
        if not (history := self._gallery.history):
            raise QueryError(tr("There is nothing to undo."))
        history[-1].undo()  # If it fails, it can be tried again.
        self._gallery.viewport().update()
        self._gallery.setFocus()
        if not self._gallery.go_back_to(history.pop().hits[0]):
            self.undone_unseen.emit()


class VerdictActions(GalleryActions):
    """Accept, Correct and Reject. Each verdict is saved at once, and can be undone."""

    changing_map = pyqtSignal(bool)  # While True, a layer's changes must not start a new search.

    def __init__(self, gallery: Gallery) -> None:
        super().__init__(gallery)
        self.accept = self.on_chosen(tr("Accept"), "A", partial(self._review, reviews.accept))
        self.correct = self.on_chosen(tr("Correct…"), "C", self._correct)
        self.reject = self.on_chosen(tr("Reject"), "R", partial(self._review, reviews.reject))
        self.addActions([self.accept, self.correct, self.reject, self.undo])
        gallery.doubleClicked.connect(self.correct.trigger)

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
        earlier = review(hits, judge, self._save)
        self._gallery.history.append(Change(hits, partial(give_verdicts, earlier, self._save)))
        self._gallery.step()

    def _save(self, layer: TileLayer, verdicts: Sequence[tuple[Record, reviews.Verdict]]) -> None:
        self.changing_map.emit(True)
        try:
            save_verdicts(layer, verdicts)
        finally:
            self.changing_map.emit(False)


class HitActions(VerdictActions):
    """The Search tab's. It asks for all but verdicts by a signal."""

    # These carry the chosen hits.
    like_wanted = pyqtSignal(object)
    unlike_wanted = pyqtSignal(object)
    attention_wanted = pyqtSignal(object)
    confirmation_wanted = pyqtSignal(object)
    collection_wanted = pyqtSignal(object)

    def __init__(self, gallery: Gallery) -> None:
        super().__init__(gallery)
        self.like = self.on_chosen(tr("More like this"), "M", self.like_wanted.emit)
        self.unlike = self.on_chosen(tr("Less like this"), "L", self.unlike_wanted.emit)
        self.collect = self.on_chosen(tr("Find all like this…"), "F", self.collection_wanted.emit)
        self.look = self.on_chosen(tr("Where did the model look?"), "W", self.attention_wanted.emit)
        again = tr("Look again with siglip2")
        self.confirm = self.on_chosen(again, "S", self.confirmation_wanted.emit)
        self.removeAction(self.undo)  # With it, the bar would be too wide for a small screen.
        self.more_menu, self.export_menu = self.add_menu(tr("More")), self.add_menu(tr("Export"))
        self.more_menu.addActions(
            [self.undo, self.like, self.unlike, self.collect, self.look, self.confirm]
        )
