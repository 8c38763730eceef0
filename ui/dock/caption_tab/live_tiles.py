"""Shows a run's tiles on the map as they arrive.

They go to a layer in memory, since drawing the GeoPackage would lock it against its writer.
"""

from __future__ import annotations

from collections.abc import Sequence

from qgis.core import QgsCoordinateReferenceSystem, QgsFeature, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QObject

from ....core.layer.record import Record
from ...coordinates import to_geometry
from ...project.layers import add_on_top
from ...project.styles import style_themes
from ...text import tr
from ...widgets import delayed

FIELDS = {"caption": "string", "theme": "string", "confidence": "double", "review": "string"}
MAX_TILES = 100_000  # Later ones appear when the run ends.
REPAINT_MS = 1000  # And a millisecond for each tile shown, so that drawing never slows the run.


class LiveTiles(QObject):
    """The layer is added with the first tiles. The user may remove it at any time."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._timer = delayed(self, self._repaint)
        self._name, self._crs, self._layer_id = "", QgsCoordinateReferenceSystem(), ""

    @property
    def layer(self) -> QgsVectorLayer | None:
        """The layer, while it is in the project."""
        return QgsProject.instance().mapLayer(self._layer_id)

    def begin(self, name: str, crs: QgsCoordinateReferenceSystem) -> None:
        """Expect a run's tiles."""
        self._name, self._crs, self._layer_id = name, crs, ""

    def add(self, records: Sequence[Record]) -> None:
        """Show some more tiles."""
        if self._name and not self._layer_id:
            self._create()
        if (layer := self.layer) is None or layer.featureCount() >= MAX_TILES:
            return
        records = [record for record in records if record.geometry]
        features = [QgsFeature(layer.fields()) for _ in records]
        for feature, record in zip(features, records):
            feature.setGeometry(to_geometry(record.footprint))
            feature.setAttributes([getattr(record, name) for name in FIELDS])
        layer.dataProvider().addFeatures(features)
        if not self._timer.isActive():
            self._timer.start(REPAINT_MS + layer.featureCount())

    def end(self) -> None:
        """Take the layer away."""
        self._name = ""
        if self.layer is not None:
            QgsProject.instance().removeMapLayer(self._layer_id)

    def _create(self) -> None:
        fields = "&".join(f"field={name}:{kind}" for name, kind in FIELDS.items())
        name = tr("{name} (in progress)").format(name=self._name)
        options = QgsVectorLayer.LayerOptions()
        options.skipCrsValidation = True
        layer = QgsVectorLayer(f"Polygon?{fields}", name, "memory", options)
        layer.setCrs(self._crs)
        layer.setCustomProperty("skipMemoryLayersCheck", 1)
        style_themes(layer)
        add_on_top(layer)
        self._layer_id = layer.id()

    def _repaint(self) -> None:
        if (layer := self.layer) is not None:
            layer.updateExtents()
            layer.triggerRepaint()
