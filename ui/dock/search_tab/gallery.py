"""The list of hits, each with its picture, caption and confidence."""

from __future__ import annotations

from typing import Any

from qgis.PyQt.QtCore import QAbstractListModel, QModelIndex, QRect, QSize, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QPainter, QPalette
from qgis.PyQt.QtWidgets import QAbstractItemView, QListView, QStyle, QStyledItemDelegate

from ....core.layer.reviews import ACCEPTED, CORRECTED, REJECTED
from ....core.search.ranking import Hit, Results
from ...text import tr
from ...widgets import tooltip
from .thumbnails import Thumbnails

PICTURE_PX, MARGIN_PX = 80, 3
PAGE = 200  # Rows are added as the user scrolls, so a million hits cost nothing.


class HitModel(QAbstractListModel):
    """`Results` as rows."""

    def __init__(self, parent: QListView) -> None:
        super().__init__(parent)
        self.results, self._listed = Results(), 0

    def set_results(self, results: Results) -> None:
        """List other hits."""
        self.beginResetModel()
        self.results, self._listed = results, min(PAGE, len(results))
        self.endResetModel()

    def rowCount(self, _parent: QModelIndex | None = None) -> int:
        """The rows listed so far."""
        return self._listed

    def canFetchMore(self, _parent: QModelIndex) -> bool:
        """Whether some hits are not listed yet."""
        return self._listed < len(self.results)

    def fetchMore(self, parent: QModelIndex) -> None:
        """List another page."""
        listed = min(self._listed + PAGE, len(self.results))
        self.beginInsertRows(parent, self._listed, listed - 1)
        self._listed = listed
        self.endInsertRows()

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        """The caption, or the tile's id as a tip."""
        if role == Qt.ItemDataRole.DisplayRole:
            return self.results[index.row()].record.values["caption"] or tr("No caption")
        if role == Qt.ItemDataRole.ToolTipRole:
            values = self.results[index.row()].record.values
            return tooltip(values["caption"] or "") + tooltip(values["tile_id"] or "")
        return None


class _Card(QStyledItemDelegate):
    def __init__(self, thumbnails: Thumbnails, parent: QListView) -> None:
        super().__init__(parent)
        self._thumbnails = thumbnails

    def sizeHint(self, _option: Any, _index: QModelIndex) -> QSize:
        return QSize(2 * PICTURE_PX, PICTURE_PX + 2 * MARGIN_PX)

    def paint(self, painter: QPainter, option: Any, index: QModelIndex) -> None:
        hit, palette = index.model().results[index.row()], option.palette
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
        colour, lines = QColor(palette.color(role)), max(1, text.height() // line.height() - 1)
        painter.setPen(colour)
        above = QRect(text.topLeft(), QSize(text.width(), lines * line.height()))
        painter.drawText(above, int(Qt.TextFlag.TextWordWrap), index.data())
        colour.setAlpha(170)
        painter.setPen(colour)
        facts = line.elidedText(_facts(hit), Qt.TextElideMode.ElideRight, text.width())
        painter.drawText(text, int(Qt.AlignmentFlag.AlignBottom), facts)
        painter.restore()


def _facts(hit: Hit) -> str:
    values = hit.record.values
    verdicts = {ACCEPTED: tr("accepted"), CORRECTED: tr("corrected"), REJECTED: tr("rejected")}
    facts = [] if hit.score is None else [tr("match {score:.0%}").format(score=hit.score)]
    if values["review"]:
        facts.append(verdicts.get(values["review"], values["review"]))
    elif values["confidence"] is not None:
        facts.append(tr("confidence {confidence:.0%}").format(**values))
    return " · ".join(facts)


class Gallery(QListView):
    """Click a hit or step to it with the arrow keys. Ctrl and Shift choose several."""

    visited = pyqtSignal(object)  # The hit.

    def __init__(self, thumbnails: Thumbnails) -> None:
        super().__init__()
        self.hits = HitModel(self)
        self.setModel(self.hits)
        self.setItemDelegate(_Card(thumbnails, self))
        self.setUniformItemSizes(True)
        self.setSelectionMode(QAbstractItemView.SelectionMode.ExtendedSelection)
        self.setVerticalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        thumbnails.arrived.connect(self.viewport().update)
        self.selectionModel().selectionChanged.connect(self._selected)

    def chosen(self) -> list[Hit]:
        """The selected hits, best first."""
        return [self.hits.results[row] for row in sorted(it.row() for it in self.selectedIndexes())]

    def choose(self, rank: int) -> None:
        """Select one hit."""
        while rank >= self.hits.rowCount() and self.hits.canFetchMore(QModelIndex()):
            self.hits.fetchMore(QModelIndex())
        if rank < self.hits.rowCount():
            self.setCurrentIndex(self.hits.index(rank))

    def _selected(self) -> None:
        if len(chosen := self.chosen()) == 1:
            self.visited.emit(chosen[0])
