"""Which layer and which of its collections to work on."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QLineEdit, QVBoxLayout, QWidget

from ...project.layers import tile_layers
from ...text import tr
from ...widgets import button, narrow, row


class CollectionChooser(QWidget):
    """A list of layers, and one of collections. A new collection is given a name and words."""

    chosen = pyqtSignal(object)  # The name of the collection to open, or None for a new one.
    submitted = pyqtSignal()  # The name or the words were entered.

    def __init__(self) -> None:
        super().__init__()
        self.layers, self.names = narrow(QComboBox()), narrow(QComboBox())
        self.new_name, self.words = QLineEdit(), QLineEdit()
        self.new_name.setPlaceholderText(tr("What to find, such as car parks"))
        self.words.setPlaceholderText(tr("Words to start from (optional)"))
        self.words.setToolTip(tr("A query, as in the Search tab. Press Enter to use it."))
        self.start = button(tr("Start"), self.submitted.emit)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(row(self.layers, self.names))
        layout.addWidget(self.new_name)
        layout.addLayout(row(self.words, self.start))
        self.layers.activated.connect(lambda: self._choose(self.names.currentData() or ""))
        self.names.activated.connect(lambda: self._choose(self.names.currentData()))
        for box in (self.new_name, self.words):
            box.returnPressed.connect(self.submitted)
        self.show_collections([], None, "")

    @property
    def layer(self) -> QgsVectorLayer | None:
        """The chosen tile layer."""
        return QgsProject.instance().mapLayer(self.layers.currentData() or "")

    @property
    def is_new(self) -> bool:
        """Whether a new collection is being named."""
        return self.names.currentData() is None

    @property
    def name(self) -> str:
        """The chosen collection's name, or what has been typed for a new one."""
        return self.names.currentData() or self.new_name.text()

    def list_layers(self, chosen: QgsVectorLayer | None = None) -> None:
        """Offer the project's tile layers."""
        wanted = chosen.id() if chosen else self.layers.currentData()
        self.layers.clear()
        for layer in tile_layers():
            self.layers.addItem(layer.name(), layer.id())
        self.layers.setCurrentIndex(max(0, self.layers.findData(wanted)))

    def show_collections(self, names: Sequence[str], chosen: str | None, words: str) -> None:
        """List a layer's collections. Words that the user is typing stay."""
        if chosen:
            self.new_name.clear()
        self.names.clear()
        for name in sorted(names, key=str.casefold):
            self.names.addItem(name, name)
        self.names.addItem(tr("New collection…"), None)
        self.names.setCurrentIndex(self.names.findData(chosen) if chosen else len(names))
        if not self.words.isModified():
            self.words.setText(words)
        for part in (self.new_name, self.start):
            part.setVisible(not chosen)

    def _choose(self, name: str | None) -> None:
        self.words.setModified(False)
        self.chosen.emit(name)
