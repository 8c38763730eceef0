"""The map tool that captions the one place that is clicked."""

from __future__ import annotations

from qgis.core import QgsGeometry, QgsPointXY
from qgis.gui import QgsMapCanvas, QgsMapToolEmitPoint

from ....core.errors import TileScribeError
from ....core.jobs.inspect import inspect_spot
from ...backend.backend import QgisBackend
from ...coordinates import reprojected, to_geometry
from ..inspector import Inspector
from .panel import CaptionPanel


class SpotTool(QgsMapToolEmitPoint):
    """Uses the Caption tab's imagery, model and options, and writes nothing."""

    def __init__(self, canvas: QgsMapCanvas, panel: CaptionPanel, inspector: Inspector) -> None:
        super().__init__(canvas)
        self._panel, self._inspector = panel, inspector
        self.canvasClicked.connect(self._clicked)

    def _clicked(self, point: QgsPointXY) -> None:
        map_crs, backend = self.canvas().mapSettings().destinationCrs(), QgisBackend()
        try:
            run, crs = self._panel.chosen_run(whole=True), self._panel.imagery.currentLayer().crs()
            spot = reprojected(QgsGeometry.fromPointXY(point), map_crs, crs).asPoint()
        except TileScribeError as error:
            self._inspector.show_error(str(error))
            return
        task = self._inspector.start(
            backend, lambda: inspect_spot(backend, run, (spot.x(), spot.y()))
        )
        task.succeeded.connect(
            lambda found: self.canvas().flashGeometries([to_geometry(found.bounds.polygon)], crs)
        )
