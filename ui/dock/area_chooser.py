"""Where to work: the whole layer, the visible extent, or polygons."""

from __future__ import annotations

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsGeometry,
    QgsMapLayerProxyModel,
)
from qgis.gui import QgsMapCanvas, QgsMapLayerComboBox
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QVBoxLayout, QWidget

from ...core.errors import RasterError
from ...core.geometry import Area
from ..coordinates import area_of_layer, reprojected, to_area
from ..text import tr
from ..widgets import narrow

WHOLE, VISIBLE, POLYGONS = range(3)


class AreaChooser(QWidget):
    """A choice of three, with a layer to go with the last."""

    changed = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._canvas = canvas
        self.kind, self.polygons = narrow(QComboBox()), narrow(QgsMapLayerComboBox())
        self.kind.addItems([tr("Whole layer"), tr("Visible extent"), tr("Polygons of a layer")])
        self.polygons.setFilters(QgsMapLayerProxyModel.Filter.PolygonLayer)
        self.polygons.setToolTip(tr("If some of its polygons are selected, only those count."))
        self.polygons.hide()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.kind)
        layout.addWidget(self.polygons)
        self.kind.currentIndexChanged.connect(self._kind_changed)
        self.polygons.layerChanged.connect(self._polygons_changed)
        canvas.selectionChanged.connect(self._polygons_changed)
        canvas.extentsChanged.connect(self._extent_changed)

    def area(self, aligned_to: QgsCoordinateReferenceSystem | None = None) -> Area | None:
        """Return the chosen area, or None for the whole layer.

        With `aligned_to`, the visible extent grows to a rectangle in that CRS, which a layer can
        record, so that a run can be resumed after the map has moved.
        """
        if self.kind.currentIndex() == WHOLE:
            return None
        if self.kind.currentIndex() == VISIBLE:
            view = QgsGeometry.fromRect(self._canvas.extent()).densifyByCount(8)
            map_crs = self._canvas.mapSettings().destinationCrs()
            if aligned_to is None:
                return to_area([view], map_crs)
            box = reprojected(view, map_crs, aligned_to).boundingBox()
            return to_area([QgsGeometry.fromRect(box)], aligned_to)
        if (layer := self.polygons.currentLayer()) is None:
            raise RasterError(
                tr("The project has no polygon layer. Add one, or choose another area.")
            )
        return area_of_layer(layer)

    def _kind_changed(self) -> None:
        self.polygons.setVisible(self.kind.currentIndex() == POLYGONS)
        self.changed.emit()

    def _polygons_changed(self, layer: object) -> None:
        if self.kind.currentIndex() == POLYGONS and layer is self.polygons.currentLayer():
            self.changed.emit()

    def _extent_changed(self) -> None:
        if self.kind.currentIndex() == VISIBLE:
            self.changed.emit()
