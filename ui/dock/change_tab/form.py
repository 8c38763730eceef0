"""Choose a layer of each date, and compare them in the background."""

from __future__ import annotations

import re
from itertools import chain, count

from qgis.core import QgsFeedback, QgsProject, QgsVectorLayer
from qgis.gui import QgsCollapsibleGroupBoxBasic
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QFormLayout, QProgressBar

from ....core.errors import StoreError, TileScribeError
from ....core.jobs.compare import ChangeSummary, compare
from ....core.layer.settings import read_settings
from ...backend.backend import QgisBackend
from ...backend.map_store import MapStore
from ...tasks import Say, Task, Tasks, explain
from ...text import tr
from ...widgets import Note, button, narrow, row
from ..caption_tab.output_chooser import OutputChooser, default_folder, file_name


def offer_layers(combo: QComboBox, layers: list[QgsVectorLayer], wanted_id: str | None) -> None:
    """List layers by name, and choose the wanted one, or else the first."""
    combo.clear()
    for layer in layers:
        combo.addItem(layer.name(), layer.id())
    combo.setCurrentIndex(max(0, combo.findData(wanted_id)))


def chosen_layer(combo: QComboBox) -> QgsVectorLayer | None:
    """Return the layer that `offer_layers` listed and the user chose."""
    return QgsProject.instance().mapLayer(combo.currentData() or "")


class CompareForm(QgsCollapsibleGroupBoxBasic):
    """It folds away to leave room for the pictures."""

    finished = pyqtSignal(object)  # The summary.

    def __init__(self, tasks: Tasks) -> None:
        super().__init__(tr("Compare two dates"))
        self._tasks, self._suggested = tasks, ""
        self.task: Task | None = None
        self.before, self.after = narrow(QComboBox()), narrow(QComboBox())
        self.output, self.progress, self.status = OutputChooser(), QProgressBar(), Note()
        self.compare_button = button(tr("Compare"), self._start_or_cancel)
        layout = QFormLayout(self)
        layout.addRow(tr("Before"), self.before)
        layout.addRow(tr("After"), self.after)
        layout.addRow(tr("Save to"), self.output)
        layout.addRow(row(self.progress, self.compare_button))
        layout.addRow(self.status)
        self.progress.hide()
        self.after.currentIndexChanged.connect(self._suggest_output)

    def offer(self, layers: list[QgsVectorLayer]) -> None:
        """List the layers of single dates, the topmost first. A choice of two is kept."""
        ids = [self.before.currentData(), self.after.currentData()]
        if len({layer.id() for layer in layers}.intersection(ids)) < 2 <= len(layers):
            ids = [layer.id() for layer in sorted(layers[1::-1], key=_year)]
        for combo, layer_id in zip((self.before, self.after), ids):
            offer_layers(combo, layers, layer_id)

    def _suggest_output(self) -> None:
        """Name a file that is still free, unless the user has named one."""
        if self.output.lineEdit().text() in ("", self._suggested) and self.after.currentText():
            stem = file_name(self.after.currentText()).removesuffix("_tiles") + "_change"
            ends = chain([""], (f"_{number}" for number in count(2)))
            paths = (default_folder() / f"{stem}{end}.gpkg" for end in ends)
            self.output.setFilePath(str(next(path for path in paths if not path.exists())))
            self._suggested = self.output.lineEdit().text()

    def _start_or_cancel(self) -> None:
        if self.task:
            self.task.cancel()
            return
        try:
            self.task = self._start()
        except TileScribeError as error:
            self.status.show_error(explain(error))
            return
        self._show_running()
        self.task.progressed.connect(self.progress.setValue)
        self.task.ended.connect(self._ended)
        self.task.succeeded.connect(self.finished)
        self.task.failed.connect(self.status.show_error)

    def _start(self) -> Task:
        layers = [chosen_layer(combo) for combo in (self.before, self.after)]
        if None in layers or self.after.count() < 2:
            raise StoreError(tr("There are not two tile layers. Caption each date first."))
        backend, output = QgisBackend(), self.output.require_path()
        stores = [MapStore(layer) for layer in layers]
        earlier, later = (backend.find_rasters(read_settings(store).sources) for store in stores)
        rasters = earlier, later

        def work(feedback: QgsFeedback, say: Say) -> ChangeSummary:
            before, after = map(backend.open_layer, stores)
            reporter = backend.report_to(feedback, say)
            return compare(backend, before, after, output, rasters=rasters, feedback=reporter)

        return self._tasks.start(tr("Comparing two dates"), work)

    def _ended(self) -> None:
        self.task = None
        self._show_running()
        self._suggest_output()

    def _show_running(self) -> None:
        self.status.show_text("")
        self.progress.setValue(0)
        self.progress.setVisible(bool(self.task))
        self.compare_button.setText(tr("Cancel") if self.task else tr("Compare"))


def _year(layer: QgsVectorLayer) -> list[str]:
    return re.findall(r"(?<!\d)(?:19|20)\d\d", layer.name())
