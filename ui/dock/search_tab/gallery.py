"""A grid of large thumbnails, each above a few lines of text, to be worked from the keyboard."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from qgis.PyQt.QtCore import QAbstractListModel, QEvent, QModelIndex, Qt, pyqtSignal
from qgis.PyQt.QtGui import QFocusEvent, QKeyEvent, QKeySequence
from qgis.PyQt.QtWidgets import QAbstractItemView, QAction, QListView

from ....core.errors import StoreError
from ...widgets import tooltip
from .cards import Card, CardPainter, PictureSource, hit_card

PAGE = 200  # Cards are added as the user scrolls, so a million hits cost nothing.
PICTURE_SIZES_PX = (100, 150, 300)  # The least that + and - choose. Pictures grow to fill a row.
_SIZE_KEYS = {"+": 1, "=": 1, "-": -1}


class HitModel(QAbstractListModel):
    """Hits as the rows of a list."""

    def __init__(self, describe: Callable[[Any], Card], parent: QListView) -> None:
        super().__init__(parent)
        self.hits: Sequence[Any] = ()
        self._describe, self._listed = describe, 0

    def set_hits(self, hits: Sequence[Any], kept: int = 0) -> None:
        """List other hits. The first `kept` are the same as before, and stay selected."""
        if kept < self._listed:
            self.beginRemoveRows(QModelIndex(), kept, self._listed - 1)
            self._listed = kept
            self.endRemoveRows()
        self.hits = hits
        self.fetchMore(QModelIndex())

    def card(self, rank: int) -> Card:
        """Describe a hit. That of a large layer is read from its file, which may have changed."""
        try:
            return self._describe(self.hits[rank])
        except StoreError as error:
            return Card(str(error))

    def rowCount(self, _parent: QModelIndex | None = None) -> int:
        """Count the rows listed so far."""
        return self._listed

    def canFetchMore(self, _parent: QModelIndex) -> bool:
        """Tell whether some hits are not listed yet."""
        return self._listed < len(self.hits)

    def fetchMore(self, parent: QModelIndex) -> None:
        """List another page."""
        if (listed := min(self._listed + PAGE, len(self.hits))) > self._listed:
            self.beginInsertRows(parent, self._listed, listed - 1)
            self._listed = listed
            self.endInsertRows()

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        """Return a card's title, or all its text for a tip or a screen reader."""
        if role == Qt.ItemDataRole.DisplayRole:
            return self.card(index.row()).title
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return ". ".join(self.card(index.row()).lines)
        if role == Qt.ItemDataRole.ToolTipRole:
            return "".join(map(tooltip, self.card(index.row()).lines))
        return None


class Change(NamedTuple):
    """Something that was done to some hits, and the call that takes it back."""

    hits: Sequence[Any]
    undo: Callable[[], object]


class Gallery(QListView):
    """Click a hit or step to it with the arrow keys. Ctrl and Shift choose several."""

    visited = pyqtSignal(object)  # The hit.

    def __init__(
        self,
        thumbnails: PictureSource,
        describe: Callable[[Any], Card] = hit_card,
        pictures: int = 1,
    ) -> None:
        """Show hits, or whatever `describe` takes. A thumbnail is `pictures` squares wide."""
        super().__init__()
        self.history: list[Change] = []  # What Undo takes back, the last one first.
        self._model, self._pictures, self._size = HitModel(describe, self), pictures, 1
        self._painter = CardPainter(thumbnails, pictures, self)
        self._is_relisting = False
        self.setModel(self._model)
        self.setItemDelegate(self._painter)
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        # A bar that came and went would change the cards' size, which decides whether it comes.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        thumbnails.arrived.connect(self.viewport().update)
        self.selectionModel().selectionChanged.connect(self._selected)

    @property
    def hits(self) -> Sequence[Any]:
        """All that is listed."""
        return self._model.hits

    def show_hits(self, hits: Sequence[Any], kept: int = 0) -> None:
        """List other hits. The first `kept` are the same as before, and stay where they are."""
        self._is_relisting = True
        if not kept:
            self.selectionModel().clear()
            self.scrollToTop()
        self._model.set_hits(hits, kept)
        self._is_relisting = False
        self.viewport().update()

    def chosen(self) -> list[Any]:
        """Return the selected hits, best first."""
        return [self.hits[rank] for rank in self.chosen_ranks()]

    def chosen_ranks(self) -> list[int]:
        """Return the places of the selected hits, in order."""
        return sorted(index.row() for index in self.selectedIndexes())

    def choose(self, rank: int) -> None:
        """Select one hit, if there are so many."""
        while rank >= self._model.rowCount() and self._model.canFetchMore(QModelIndex()):
            self._model.fetchMore(QModelIndex())
        if (index := self._model.index(rank)).isValid():
            selection = self.selectionModel()  # Whatever keys are held, such as Ctrl for Undo.
            selection.setCurrentIndex(index, selection.SelectionFlag.ClearAndSelect)

    def go_back_to(self, hit: Any) -> bool:
        """Select a hit that the user has passed, and tell whether it is still listed."""
        ranks = (rank for rank in range(self._model.rowCount()) if self.hits[rank] == hit)
        rank = next(ranks, None)
        if rank is not None:
            self.choose(rank)
        return rank is not None

    def step(self) -> None:
        """Show what was done to the selected hits, and go on to the next."""
        self.viewport().update()
        self.setFocus()
        self.choose(max(self.chosen_ranks(), default=-1) + 1)

    def moveCursor(self, action: QAbstractItemView.CursorAction, modifiers: Any) -> QModelIndex:
        """Have Left and Right go on from the end of one row to the next."""
        moves = QAbstractItemView.CursorAction
        step = (action == moves.MoveRight) - (action == moves.MoveLeft)
        index = self._model.index(self.currentIndex().row() + step)
        return index if step and index.isValid() else super().moveCursor(action, modifiers)

    def event(self, event: QEvent) -> bool:
        """Keep our keys from QGIS, where Ctrl+Z undoes an edit and letters choose tools."""
        if event.type() == QEvent.Type.ShortcutOverride and self._action_for(event):
            event.accept()
            return True
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """Run a key's action. A key that is held down judges no tiles unseen."""
        if action := self._action_for(event):
            if not event.isAutoRepeat():
                action.trigger()
        elif step := _SIZE_KEYS.get(event.text()):
            self._size = min(max(self._size + step, 0), len(PICTURE_SIZES_PX) - 1)
            self._fit_cards()
            self.scrollTo(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def keyboardSearch(self, _text: str) -> None:
        """Ignore other letters, so that a slip of the finger does not move to another hit."""

    def focusInEvent(self, event: QFocusEvent) -> None:
        """Select a hit for whoever arrives by the Tab key."""
        super().focusInEvent(event)
        by_key = Qt.FocusReason.TabFocusReason, Qt.FocusReason.BacktabFocusReason
        if event.reason() in by_key and not self.selectedIndexes():
            self.choose(0)

    def resizeEvent(self, event: QEvent) -> None:
        """Have the cards fill each row."""
        super().resizeEvent(event)
        self._fit_cards()

    def _fit_cards(self) -> None:
        room_px = self.viewport().width() - 2  # Qt wraps a row that fills the view exactly.
        columns = max(1, room_px // (PICTURE_SIZES_PX[self._size] * self._pictures))
        self._painter.width_px = max(room_px // columns, PICTURE_SIZES_PX[0])
        self.setGridSize(self._painter.size(self.fontMetrics()))
        self.verticalScrollBar().setSingleStep(self.gridSize().height() // 6)

    def _action_for(self, event: QKeyEvent) -> QAction | None:
        modifiers = event.modifiers()
        pressed = QKeySequence(int(getattr(modifiers, "value", modifiers)) | event.key())
        return next((action for action in self.actions() if action.shortcut() == pressed), None)

    def _selected(self) -> None:
        if not self._is_relisting and len(chosen := self.chosen()) == 1:
            self.visited.emit(chosen[0])
