"""The box that a query is typed in, which completes its last words."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.gui import QgsFilterLineEdit
from qgis.PyQt.QtCore import QStringListModel
from qgis.PyQt.QtWidgets import QCompleter

from ....core.search.spelling import complete
from ...text import tr


class QueryBox(QgsFilterLineEdit):
    """Offers whole queries: what is typed so far, ending in one of `names`."""

    def __init__(self) -> None:
        super().__init__()
        self.names: Sequence[str] = ()
        self.setShowSearchIcon(True)
        self.setPlaceholderText(tr("houses near water, road without trees, …"))
        self.setToolTip(
            tr('Join things by and, or, with, without, near, or within 200 m of. "Quote" a phrase.')
        )
        self.offers = QStringListModel(self)
        completer = QCompleter(self.offers, self)
        completer.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        completer.setMaxVisibleItems(5)  # The list must not hide the results.
        self.setCompleter(completer)
        self.textEdited.connect(self._offer)

    def _offer(self, text: str) -> None:
        self.offers.setStringList(complete(text, self.names))
