"""Has the accurate model look again at the chosen hits, or at the best."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from qgis.PyQt.QtCore import QObject, pyqtSignal

from ....core.captioning.captioner import Hardware
from ....core.jobs.confirm import confirm
from ....core.layer.hits import Hit
from ....core.layer.selection import Selection
from ....core.layer.tile_layer import TileLayer
from ....models.folder import ACCURATE_MODEL, ModelFolder
from ... import settings
from ...backend.backend import QgisBackend
from ...project.layers import refresh_tiles
from ...tasks import Tasks
from ...text import tr
from ...worker.readiness import Readiness


class SecondLook(QObject):
    """Runs in the background. However it ends, the layers and so the search are refreshed."""

    said = pyqtSignal(str)
    failed = pyqtSignal(str)

    def __init__(self, tasks: Tasks, readiness: Readiness, parent: QObject) -> None:
        super().__init__(parent)
        self._tasks, self._readiness = tasks, readiness

    def start(self, layers: Sequence[TileLayer], search: Selection, chosen: Sequence[Hit]) -> None:
        """Confirm the `chosen` hits of a search, or with none its best. Offers any download."""
        if chosen:
            fids = {
                layer.address: [hit.fid for hit in chosen if hit.layer is layer] for layer in layers
            }
            is_ranked = search.query is not None or search.like
            search = replace(search, fids=fids, top=len(chosen) if is_ranked else None)
        model = ModelFolder.find(ACCURATE_MODEL)
        self._readiness.then(model, lambda: self._run(layers, search, model))

    def _run(self, layers: Sequence[TileLayer], selection: Selection, model: ModelFolder) -> None:
        backend, hardware = QgisBackend(), Hardware(settings.DEVICE.get())
        rasters = {layer: backend.find_rasters(layer.settings.sources) for layer in layers}
        label = tr("Looking again with {model}…").format(model=model.info.name)
        task = self._tasks.start(
            label,
            lambda feedback, say: confirm(
                backend,
                layers,
                selection,
                model,
                hardware,
                rasters,
                backend.report_to(feedback, say),
            ),
        )
        self.said.emit(label)
        task.ended.connect(lambda: [refresh_tiles(layer.address) for layer in layers])
        task.cancelled.connect(lambda: self.said.emit(tr("Stopped. Finished work is kept.")))
        task.succeeded.connect(lambda summary: self.said.emit(str(summary)))
        task.failed.connect(self.failed)
