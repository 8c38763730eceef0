"""Small widgets that the panels share. All of them show text as text, never as HTML."""

from __future__ import annotations

import html
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from qgis.PyQt.QtCore import QObject, Qt, QTimer
from qgis.PyQt.QtGui import QImage
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QLabel,
    QMessageBox,
    QPushButton,
    QSizePolicy,
    QWidget,
)

from .text import NAME

Combo = TypeVar("Combo", bound=QComboBox)


class Note(QLabel):
    """A wrapping line of plain text, which takes no room while it is empty."""

    def __init__(self, text: str = "") -> None:
        super().__init__(text)
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(True)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setMinimumWidth(1)  # A long path must not widen the dock.
        if not text:
            self.hide()

    def show_text(self, text: str) -> None:
        """Show news."""
        self._show(text, "")

    def show_error(self, text: str) -> None:
        """Show a fault, marked in a way that suits light and dark themes."""
        self._show(text, "QLabel { border-left: 3px solid #e5484d; padding-left: 4px; }")

    def _show(self, text: str, style: str) -> None:
        self.setText(text)
        self.setStyleSheet(style)
        self.setVisible(bool(text))


def button(text: str, action: Callable[[], object]) -> QPushButton:
    """Make a push button that calls `action` with no arguments."""
    made = QPushButton(text)
    made.setAutoDefault(False)
    made.clicked.connect(lambda: action())  # noqa: PLW0108
    return made


def delayed(parent: QObject, action: Callable[[], object], milliseconds: int = 0) -> QTimer:
    """Make a timer that calls `action` once, however often it is started in the meantime."""
    timer = QTimer(parent)
    timer.setSingleShot(True)
    timer.setInterval(milliseconds)
    timer.timeout.connect(action)
    return timer


def row(*widgets: QWidget | None) -> QHBoxLayout:
    """Lay widgets side by side. None stands for a stretch."""
    layout = QHBoxLayout()
    for widget in widgets:
        if widget is None:
            layout.addStretch()
        else:
            layout.addWidget(widget)
    return layout


def narrow(combo: Combo) -> Combo:
    """Keep a combo box's longest item from setting the dock's width."""
    combo.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    combo.setMinimumContentsLength(8)
    combo.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return combo


def ask(parent: QWidget, question: str, *answers: str) -> str | None:
    """Offer some answers beside Cancel, and return the one chosen."""
    box = QMessageBox(QMessageBox.Icon.Question, NAME, question, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    buttons = {box.addButton(text, QMessageBox.ButtonRole.AcceptRole): text for text in answers}
    box.setDefaultButton(box.addButton(QMessageBox.StandardButton.Cancel))
    box.exec()
    return buttons.get(box.clickedButton())


def tooltip(text: str) -> str:
    """Return HTML that shows `text` as it is. Given plain text, Qt guesses whether it is HTML."""
    return f"<p>{html.escape(text)}</p>"


def to_image(pixels: np.ndarray) -> QImage:
    """Copy (rows, cols, 3) RGB bytes, or (rows, cols, 4) RGBA ones, into an image."""
    rows, cols, bands = pixels.shape
    layout = QImage.Format.Format_RGBA8888 if bands == 4 else QImage.Format.Format_RGB888
    return QImage(pixels.tobytes(), cols, rows, bands * cols, layout).copy()
