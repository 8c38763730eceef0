"""What to caption: a grid of tiles, or each feature of a layer."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile

from qgis.core import (
    QgsFeatureRequest,
    QgsFeedback,
    QgsMapLayerProxyModel,
    QgsVectorLayer,
    QgsVectorLayerFeatureSource,
)
from qgis.gui import QgsMapLayerComboBox
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QVBoxLayout, QWidget

from ....core.errors import Cancelled, RasterError
from ....core.toolkit import Vectors
from ...backend.vectors import to_vectors
from ...project.layers import file_of
from ...text import tr
from ...widgets import narrow

GRID, FEATURES = range(2)
ReadFeatures = Callable[[QgsFeedback], Vectors]


class FeatureChooser(QWidget):
    """A choice of two, with a layer to go with the second."""

    changed = pyqtSignal()
    switched = pyqtSignal()  # The kind or the layer, and not only the features in it.

    def __init__(self) -> None:
        super().__init__()
        self.kind, self.layers = narrow(QComboBox()), narrow(QgsMapLayerComboBox())
        self.kind.addItems([tr("A grid of tiles"), tr("Each feature of a layer")])
        self.kind.setToolTip(tr("Features are your own parcels, buildings, points or roads."))
        self.layers.setFilters(QgsMapLayerProxyModel.Filter.HasGeometry)
        self.selected_only = QCheckBox(tr("Selected features only"))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.kind, self.layers, self.selected_only):
            layout.addWidget(widget)
        self.kind.currentIndexChanged.connect(self._switched)
        self.layers.layerChanged.connect(self._switched)
        self.selected_only.toggled.connect(self.changed)
        self._switched()

    @property
    def layer(self) -> QgsVectorLayer | None:
        """The layer whose features are to be captioned, if any are."""
        return self.layers.currentLayer() if self.kind.currentIndex() == FEATURES else None

    def reader(self) -> ReadFeatures | None:
        """Return what reads the features as they are now shown, in any thread. None is the grid."""
        if self.kind.currentIndex() == GRID:
            return None
        if (layer := self.layer) is None:
            raise RasterError(tr("The project has no vector layer. Add one, or caption a grid."))
        request = QgsFeatureRequest()
        if self.selected_only.isChecked():
            if not layer.selectedFeatureCount():
                raise RasterError(tr("No feature is selected. Select some, or caption them all."))
            request.setFilterFids(layer.selectedFeatureIds())
        source, about = QgsVectorLayerFeatureSource(layer), (layer.fields(), layer.crs())
        path = file_of(layer)

        def read(feedback: QgsFeedback) -> Vectors:
            rows = takewhile(lambda _: not feedback.isCanceled(), source.getFeatures(request))
            vectors = to_vectors(rows, *about, path)
            if feedback.isCanceled():
                raise Cancelled
            return vectors

        return read

    def _switched(self) -> None:
        for widget in (self.layers, self.selected_only):
            widget.setVisible(self.kind.currentIndex() == FEATURES)
        if (layer := self.layer) is not None:
            edits = layer.subsetStringChanged, layer.layerModified, layer.afterRollBack
            with suppress(TypeError):  # The layer has been chosen before.
                for signal in (*edits, layer.crsChanged):
                    signal.connect(self._features_changed, Qt.ConnectionType.UniqueConnection)
                layer.selectionChanged.connect(self._selection_changed)
        self.switched.emit()
        self.changed.emit()

    def _features_changed(self) -> None:
        if self.layer is not None:
            self.changed.emit()

    def _selection_changed(self) -> None:
        if self.selected_only.isChecked():
            self._features_changed()
