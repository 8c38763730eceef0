"""The map tool that captions the one place that is clicked."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from qgis.core import QgsFeedback, QgsGeometry
from qgis.gui import QgsMapCanvas, QgsMapToolEmitPoint

from ....core.errors import RasterError, TileScribeError
from ....core.geometry import Area, Bounds, Point
from ....core.imagery.chips import cut_chip
from ...backend.coordinates import moved, to_geometry
from ...captioning import CaptionJob
from ...tasks import Tasks
from ...text import tr
from ..inspector import Inspection, Inspector, inspect
from .panel import CaptionPanel


class SpotTool(QgsMapToolEmitPoint):
    """Uses the Caption tab's imagery, model and options, and writes nothing."""

    def __init__(
        self,
        canvas: QgsMapCanvas,
        panel: CaptionPanel,
        tasks: Tasks,
        inspector: Inspector,
    ) -> None:
        super().__init__(canvas)
        self._panel, self._tasks, self._inspector = panel, tasks, inspector
        self.canvasClicked.connect(self._clicked)

    def _clicked(self, point: Any) -> None:
        inspector, map_crs = self._inspector, self.canvas().mapSettings().destinationCrs()
        inspector.show_waiting()
        try:
            job, crs = self._panel.job(whole=True), self._panel.imagery.currentLayer().crs()
            spot = moved(QgsGeometry.fromPointXY(point), map_crs, crs).asPoint()
        except TileScribeError as error:
            inspector.note.show_error(str(error))
            return

        def show(found: tuple[Bounds, Inspection]) -> None:
            self.canvas().flashGeometries([to_geometry(found[0])], crs)
            inspector.show_inspection(found[1])

        where = spot.x(), spot.y()
        task = self._tasks.replace("inspect", lambda feedback, _: _look_at(job, where, feedback))
        task.succeeded.connect(show)
        task.failed.connect(inspector.note.show_error)


def _look_at(job: CaptionJob, spot: Point, feedback: QgsFeedback) -> tuple[Bounds, Inspection]:
    (x, y), whole = spot, job.source.info.bounds
    if not (whole.west <= x <= whole.east and whole.south <= y <= whole.north):
        raise RasterError(tr("That place is outside the imagery. Click within it."))
    reach = whole.width / (job.source.info.shape[1] if job.source.info.shape else 1e6)
    around = Area.of([[Bounds(x - reach, y - reach, x + reach, y + reach).ring]])
    plan = replace(job, request=replace(job.request, area=around)).plan(feedback)
    grid = plan.grids[0]
    tile = grid.centred_on(spot)
    if (chip := cut_chip(job.source, plan.rendering, grid, tile, plan.request.chip_px)) is None:
        raise RasterError(tr("The imagery is blank there. Click on visible ground."))
    return tile.bounds, inspect(chip, job.model, "", feedback)
