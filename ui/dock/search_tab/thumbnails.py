"""Pictures of tiles, read in the background as the gallery asks for them."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsFeedback
from qgis.PyQt.QtCore import QObject, pyqtSignal
from qgis.PyQt.QtGui import QImage

from ....core.errors import RasterError
from ....core.geometry import Bounds
from ....core.layer.hits import Hit
from ....core.layer.pictures import Pictures
from ...backend.backend import QgisBackend
from ...tasks import Say, Tasks
from ...widgets import delayed, to_image

SHAPE = 128, 128
MAX_KEPT, BATCH = 1000, 8
Run = tuple[Path, str]  # A layer's address and date, since another run may take its place.
Key = tuple[Run, Bounds]


class Thumbnails(QObject):
    """A cache that fills itself. One task runs at a time, since a provider serves one thread."""

    arrived = pyqtSignal()
    missing = pyqtSignal(str)  # Why there are no pictures.

    def __init__(self, tasks: Tasks, parent: QObject) -> None:
        super().__init__(parent)
        self._tasks = tasks
        self._images: dict[Key, QImage | None] = {}
        self._wanted: dict[Key, Hit] = {}
        self._readers: dict[Run, Pictures] = {}
        self._busy = False
        self._timer = delayed(self, self._fetch)

    def get(self, hit: Hit) -> QImage | None:
        """Return the tile's picture if it has arrived, and otherwise ask for it."""
        key = (hit.layer.address, hit.layer.settings.date), hit.record.bounds
        if key not in self._images:
            self._wanted[key] = hit
            self._timer.start(0)
        return self._images.get(key)

    def forget_requests(self) -> None:
        """Drop what was asked for tiles that are no longer listed."""
        self._wanted.clear()

    def reset(self) -> None:
        """Start afresh, because the project's imagery has changed."""
        self._images, self._wanted, self._readers = {}, {}, {}

    def _fetch(self) -> None:
        if self._busy or not self._wanted:
            return
        batch = {key: self._wanted.pop(key) for key in list(self._wanted)[-BATCH:]}
        for (run, _), hit in batch.items():
            if run not in self._readers:
                backend, layer = QgisBackend(), hit.layer
                rasters = backend.find_rasters(layer.settings.sources)
                self._readers[run] = Pictures(layer, backend.open_source, rasters)
        readers, images = self._readers, self._images
        if len(images) > MAX_KEPT:
            images.clear()
        images.update(dict.fromkeys(batch))

        def work(feedback: QgsFeedback, say: Say) -> None:
            for (run, bounds), hit in batch.items():
                if feedback.isCanceled():
                    return
                try:
                    image = readers[run].read(hit.record.source, bounds, SHAPE)
                    images[run, bounds] = to_image(image.on_white(SHAPE))
                except RasterError as error:
                    say(str(error))

        self._busy = True
        task = self._tasks.start("", work)
        task.said.connect(self.missing)
        task.ended.connect(self._fetched)

    def _fetched(self) -> None:
        self._busy = False
        self.arrived.emit()
        self._timer.start(0)
