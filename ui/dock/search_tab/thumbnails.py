"""Pictures of tiles, read in the background as the gallery asks for them."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from qgis.core import QgsFeedback
from qgis.PyQt.QtCore import QObject, pyqtSignal
from qgis.PyQt.QtGui import QImage

from ....core.errors import RasterError, StoreError
from ....core.layer.hits import Hit
from ....core.layer.pictures import Pictures
from ....core.layer.record import Record
from ....core.layer.tile_layer import TileLayer
from ...backend.backend import QgisBackend
from ...tasks import Say, Tasks
from ...widgets import delayed, to_image

SIDE_PX = 224
MAX_KEPT, BATCH = 400, 8
Run = tuple[Path, str]  # A layer's address and date, since another run may take its place.
Key = tuple[Run, int, str]  # With the feature's id and its bounds, since it may be moved.
Reader = Callable[[Record], np.ndarray]


class Thumbnails(QObject):
    """A cache that fills itself. One task runs at a time, since a provider serves one thread."""

    arrived = pyqtSignal()
    missing = pyqtSignal(str)  # Why there are no pictures.

    def __init__(self, tasks: Tasks, parent: QObject) -> None:
        super().__init__(parent)
        self._tasks = tasks
        self._images: dict[Key, QImage | None] = {}
        self._wanted: dict[Key, Hit] = {}
        self._readers: dict[Run, Reader] = {}
        self._busy = False
        self._timer = delayed(self, self._fetch)

    def get(self, hit: Hit) -> QImage | None:
        """Return the tile's picture if it has arrived, and otherwise ask for it."""
        try:
            bounds = ascii(hit.record.bounds)  # As text, NaN equals itself.
        except StoreError:  # A large layer's file has changed.
            return None
        key = (hit.layer.address, hit.layer.settings.date), hit.fid, bounds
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

    def reader(self, layer: TileLayer) -> Reader:
        """Return what will read a tile's (rows, cols, 3) picture, in another thread."""
        backend = QgisBackend()
        pictures = Pictures(
            layer, backend.open_source, backend.find_rasters(layer.settings.sources)
        )
        return partial(pictures.thumbnail, side_px=SIDE_PX)

    def _fetch(self) -> None:
        if self._busy or not self._wanted:
            return
        batch = {key: self._wanted.pop(key) for key in list(self._wanted)[-BATCH:]}
        for (run, *_), hit in batch.items():
            if run not in self._readers:
                self._readers[run] = self.reader(hit.layer)
        readers, images = self._readers, self._images
        for key in list(images)[:-MAX_KEPT]:
            del images[key]
        images.update(dict.fromkeys(batch))

        def work(feedback: QgsFeedback, say: Say) -> None:
            for key, hit in batch.items():
                if feedback.isCanceled():
                    return
                try:
                    images[key] = to_image(readers[key[0]](hit.record))
                except (RasterError, StoreError) as error:
                    say(str(error))

        self._busy = True
        task = self._tasks.start("", work)
        task.said.connect(self.missing)
        task.ended.connect(self._fetched)

    def _fetched(self) -> None:
        self._busy = False
        self.arrived.emit()
        self._timer.start(0)
