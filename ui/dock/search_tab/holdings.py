"""What the layer holds: its tags by count, each one click from a search."""

from __future__ import annotations

import html
from collections.abc import Mapping

from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QLabel


class Holdings(QLabel):
    """A paragraph of links, which Tab and Enter reach too."""

    chosen = pyqtSignal(str)  # The query.

    def __init__(self) -> None:
        super().__init__()
        self.things: list[str] = []
        flags = Qt.TextInteractionFlag
        self.setTextInteractionFlags(flags.LinksAccessibleByMouse | flags.LinksAccessibleByKeyboard)
        self.setTextFormat(Qt.TextFormat.RichText)
        self.setWordWrap(True)
        self.linkActivated.connect(lambda number: self.chosen.emit(self.things[int(number)]))
        self.hide()

    def show_counts(self, counts: Mapping[str, int]) -> None:
        """List some things, or hide if there are none."""
        self.things = [*counts]
        links = (
            f'<nobr><a href="{number}">{html.escape(thing)}</a> {count:,}</nobr>'
            for number, (thing, count) in enumerate(counts.items())
        )
        self.setText(" · ".join(links))
        self.setVisible(bool(counts))
