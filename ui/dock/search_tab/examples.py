"""The examples of a search: tiles from the list, an image file, or a box drawn on the map."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from qgis.core import QgsGeometry, QgsRectangle
from qgis.gui import QgsMapCanvas, QgsMapToolExtent
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QFileDialog, QMenu, QToolButton

from ....core.errors import QueryError, TileScribeError
from ....core.geometry import Area
from ....core.layer.selection import Example
from ....core.layer.tile_layer import TileLayer
from ...backend.backend import QgisBackend
from ...backend.picture_request import PictureRequest, model_of
from ...coordinates import to_area
from ...tasks import Tasks, explain
from ...text import tr
from ...worker.readiness import Readiness


class Examples(QToolButton):
    """Holds them, and is the button that asks for a picture."""

    changed = pyqtSignal()
    said = pyqtSignal(str)
    failed = pyqtSignal(str)

    def __init__(self, canvas: QgsMapCanvas, tasks: Tasks, readiness: Readiness) -> None:
        super().__init__()
        self._canvas, self._tasks, self._readiness = canvas, tasks, readiness
        self.like: tuple[Example, ...] = ()
        self.unlike: tuple[Example, ...] = ()
        self.layers: Sequence[TileLayer] = ()  # Those being searched.
        self.box_tool = QgsMapToolExtent(canvas)
        self.box_tool.extentChanged.connect(self._box_drawn)
        self.setText(tr("By picture"))
        self.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.setMenu(QMenu(self))
        self.menu().addAction(tr("An image file…"), self._choose_file)
        self.menu().addAction(tr("A box on the map"), self._start_box_tool)

    def add(self, like: Sequence[Example] = (), unlike: Sequence[Example] = ()) -> None:
        """Take more examples and counter-examples."""
        self.like, self.unlike = (*self.like, *like), (*self.unlike, *unlike)
        self.changed.emit()

    def forget(self) -> None:
        """Drop them all, and any that the model is still looking at."""
        self._tasks.drop("picture")
        self.like, self.unlike = (), ()
        self.changed.emit()

    def _choose_file(self) -> None:
        kinds = tr("Images") + " (*.jpg *.jpeg *.png *.tif *.tiff *.jp2 *.webp);;* (*)"
        if image := QFileDialog.getOpenFileName(self, tr("Search by an image"), "", kinds)[0]:
            self._guarded(lambda: self._look_at(image, None))

    def _start_box_tool(self) -> None:
        self._canvas.setMapTool(self.box_tool)
        self.said.emit(tr("Drag a box on the map, around what you want more of."))

    def _box_drawn(self, extent: QgsRectangle) -> None:
        if not extent.isEmpty():
            self._canvas.unsetMapTool(self.box_tool)
            outline = QgsGeometry.fromRect(extent).densifyByCount(2)
            box = to_area([outline], self._canvas.mapSettings().destinationCrs())
            self._guarded(lambda: self._look_at("", box))

    def _look_at(self, image: str, box: Area | None) -> None:
        if not self.layers:
            raise QueryError(tr("Caption some imagery, or add a tile layer to the project."))
        backend = QgisBackend()
        under = (
            layer
            for layer in self.layers
            if box and layer.local(box, backend.toolkit).touches(layer.bounds).any()
        )
        layer = next(under, self.layers[0])
        request = PictureRequest(backend, layer.settings, image, box)

        def start() -> None:
            self.said.emit(tr("The model is looking at the picture…"))
            task = self._tasks.replace(
                "picture",
                lambda feedback, say: request.pictures(layer, backend.report_to(feedback, say)),
            )
            task.ended.connect(lambda: self.said.emit(""))
            task.succeeded.connect(self.add)
            task.failed.connect(self.failed)

        self._readiness.then(model_of(layer.settings), start)

    def _guarded(self, action: Callable[[], object]) -> None:
        try:
            action()
        except TileScribeError as error:
            self.failed.emit(explain(error))
