"""The list of hits, each with its picture, caption, tags and confidence."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.PyQt.QtCore import QAbstractListModel, QModelIndex, QRect, QSize, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QPainter, QPalette
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QListView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from ....core.layer.hits import Hit
from ....core.layer.schema import ACCEPTED, CORRECTED, REJECTED
from ...text import tr
from ...widgets import tooltip
from .thumbnails import Thumbnails

PICTURE_PX, MARGIN_PX = 80, 3
TEXT_LINES = 5  # Three for the caption, one for the tags and one for the scores.
PAGE = 200  # Rows are added as the user scrolls, so a million hits cost nothing.


class HitModel(QAbstractListModel):
    """Hits as the rows of a list."""

    def __init__(self, parent: QListView) -> None:
        super().__init__(parent)
        self.hits: Sequence[Hit] = ()
        self._listed = 0

    def set_hits(self, hits: Sequence[Hit]) -> None:
        """List other hits."""
        self.beginResetModel()
        self.hits, self._listed = hits, min(PAGE, len(hits))
        self.endResetModel()

    def rowCount(self, _parent: QModelIndex | None = None) -> int:
        """Count the rows listed so far."""
        return self._listed

    def canFetchMore(self, _parent: QModelIndex) -> bool:
        """Tell whether some hits are not listed yet."""
        return self._listed < len(self.hits)

    def fetchMore(self, parent: QModelIndex) -> None:
        """List another page."""
        listed = min(self._listed + PAGE, len(self.hits))
        self.beginInsertRows(parent, self._listed, listed - 1)
        self._listed = listed
        self.endInsertRows()

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        """Return the caption, or a tip that adds the tile's tags and id."""
        if role == Qt.ItemDataRole.DisplayRole:
            return self.hits[index.row()].caption or tr("No caption")
        if role == Qt.ItemDataRole.ToolTipRole:
            hit = self.hits[index.row()]
            lines = hit.caption, ", ".join(hit.tag_labels), hit.tile_id
            return "".join(map(tooltip, filter(None, lines)))
        return None


class _Card(QStyledItemDelegate):
    def __init__(self, thumbnails: Thumbnails, parent: QListView) -> None:
        super().__init__(parent)
        self._thumbnails = thumbnails

    def sizeHint(self, option: QStyleOptionViewItem, _index: QModelIndex) -> QSize:
        height_px = max(PICTURE_PX, TEXT_LINES * option.fontMetrics.height())
        return QSize(2 * PICTURE_PX, height_px + 2 * MARGIN_PX)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        hit, palette = index.model().hits[index.row()], option.palette
        selected = bool(option.state & QStyle.StateFlag.State_Selected)
        painter.save()
        if selected:
            painter.fillRect(option.rect, palette.highlight())
        inside = option.rect.adjusted(MARGIN_PX, MARGIN_PX, -MARGIN_PX, -MARGIN_PX)
        picture = QRect(inside.topLeft(), QSize(PICTURE_PX, PICTURE_PX))
        painter.fillRect(picture, palette.mid())
        if image := self._thumbnails.get(hit):
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(picture, image)
        text, line = inside.adjusted(PICTURE_PX + 2 * MARGIN_PX, 0, 0, 0), option.fontMetrics
        role = QPalette.ColorRole.HighlightedText if selected else QPalette.ColorRole.Text
        notes = list(filter(None, [", ".join(hit.tag_labels), _facts(hit)]))
        colour = QColor(palette.color(role))
        lines = max(1, text.height() // line.height() - len(notes))
        painter.setPen(colour)
        above = QRect(text.topLeft(), QSize(text.width(), lines * line.height()))
        painter.drawText(above, int(Qt.TextFlag.TextWordWrap), index.data())
        colour.setAlpha(170)
        painter.setPen(colour)
        notes = [line.elidedText(note, Qt.TextElideMode.ElideRight, text.width()) for note in notes]
        painter.drawText(text, int(Qt.AlignmentFlag.AlignBottom), "\n".join(notes))
        painter.restore()


def _facts(hit: Hit) -> str:
    tile = hit.record
    verdicts = {ACCEPTED: tr("accepted"), CORRECTED: tr("corrected"), REJECTED: tr("rejected")}
    facts = [] if hit.score is None else [tr("match {score:.0%}").format(score=hit.score)]
    if tile.review:
        facts.append(verdicts.get(tile.review, tile.review))
    elif tile.confidence is not None:
        facts.append(tr("confidence {confidence:.0%}").format(confidence=tile.confidence))
    return " · ".join(facts)


class Gallery(QListView):
    """Click a hit or step to it with the arrow keys. Ctrl and Shift choose several."""

    visited = pyqtSignal(object)  # The hit.

    def __init__(self, thumbnails: Thumbnails) -> None:
        super().__init__()
        self._model = HitModel(self)
        self.setModel(self._model)
        self.setItemDelegate(_Card(thumbnails, self))
        self.setUniformItemSizes(True)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        thumbnails.arrived.connect(self.viewport().update)
        self.selectionModel().selectionChanged.connect(self._selected)

    def show_hits(self, hits: Sequence[Hit]) -> None:
        """List other hits."""
        self._model.set_hits(hits)

    def chosen(self) -> list[Hit]:
        """Return the selected hits, best first."""
        return [
            self._model.hits[row] for row in sorted(index.row() for index in self.selectedIndexes())
        ]

    def choose(self, rank: int) -> None:
        """Select one hit."""
        while rank >= self._model.rowCount() and self._model.canFetchMore(QModelIndex()):
            self._model.fetchMore(QModelIndex())
        if rank < self._model.rowCount():
            self.setCurrentIndex(self._model.index(rank))

    def _selected(self) -> None:
        if len(chosen := self.chosen()) == 1:
            self.visited.emit(chosen[0])
