"""A table of figures, with a row for each zone."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.PyQt.QtCore import QAbstractTableModel, QModelIndex, Qt, pyqtSignal
from qgis.PyQt.QtGui import QFont
from qgis.PyQt.QtWidgets import QAbstractItemView, QTableView

from ....core.export.page import Figures

MAX_NAME_PX = 130
_ROLE = Qt.ItemDataRole


class _FiguresModel(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.header: Sequence[str] = ()
        self.rows: list[Sequence[str]] = []

    def rowCount(self, _parent: QModelIndex | None = None) -> int:
        return len(self.rows)

    def columnCount(self, _parent: QModelIndex | None = None) -> int:
        return len(self.header)

    def data(self, index: QModelIndex, role: int = _ROLE.DisplayRole) -> object:
        if role == _ROLE.TextAlignmentRole and index.column():
            return int(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        if role == _ROLE.FontRole and 0 < index.row() == len(self.rows) - 1:
            font = QFont()
            font.setBold(True)
            return font
        return self.rows[index.row()][index.column()] if role == _ROLE.DisplayRole else None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _ROLE.DisplayRole
    ) -> str | None:
        is_title = role == _ROLE.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self.header[section].replace(" ", "\n", 1) if is_title else None


class ZoneTable(QTableView):
    """Click a zone or step to it with the arrow keys."""

    visited = pyqtSignal(int)  # The zone's number. The last row is that of all zones.

    def __init__(self) -> None:
        super().__init__()
        self._model = _FiguresModel(self)
        self.setModel(self._model)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.selectionModel().selectionChanged.connect(self._selected)

    def show_figures(self, figures: Figures | None) -> None:
        """Show other figures, or none."""
        self._model.beginResetModel()
        self._model.header = figures.header if figures else ()
        self._model.rows = [*figures.rows, *filter(None, [figures.total])] if figures else []
        self._model.endResetModel()
        self.resizeColumnsToContents()
        self.setColumnWidth(0, min(self.columnWidth(0), MAX_NAME_PX))

    def _selected(self) -> None:
        for index in self.selectionModel().selectedRows():
            self.visited.emit(index.row())
