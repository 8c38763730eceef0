"""Choose imagery, see what will happen, and run it in the background."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from qgis.core import QgsFeedback, QgsMapLayer, QgsMapLayerProxyModel, QgsProject, QgsRasterLayer
from qgis.gui import QgisInterface, QgsMapLayerComboBox
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import QFormLayout, QProgressBar, QVBoxLayout, QWidget

from ....core.captioning.captioner import Hardware
from ....core.captioning.output import IfExists
from ....core.captioning.pipeline import CaptionSummary
from ....core.errors import StoreError, TileScribeError
from ....core.files import has_content
from ....core.geometry import Area
from ....core.jobs.caption import CaptionRun, caption, preview
from ....core.layer.settings import read_settings
from ....models.folder import ModelFolder
from ... import settings
from ...backend.backend import QgisBackend
from ...backend.source import LayerSource, is_web_layer
from ...backend.store import OgrStore
from ...project.layers import layers_of, show_tiles
from ...tasks import Say, Task, Tasks, explain
from ...text import tr
from ...widgets import Note, ask, button, delayed, narrow, row
from ...worker.readiness import Readiness
from ..area_chooser import VISIBLE, WHOLE, AreaChooser
from ..sample_offer import SampleOffer
from .feature_chooser import FeatureChooser, ReadFeatures
from .live_tiles import LiveTiles
from .options import ModelChooser, Options
from .output_chooser import OutputChooser
from .preview import CHIPS, Preview

MIN_TIMED_TILES = 100  # A shorter run says little about speed.
PREVIEW_DELAY_MS = 300


class CaptionPanel(QWidget):
    """The Caption tab."""

    finished = pyqtSignal(object, str)  # The tile layer, and the run's summary.
    spot_wanted = pyqtSignal()
    _arrived = pyqtSignal(object)  # Tiles, from the run's thread.

    def __init__(self, iface: QgisInterface, tasks: Tasks, readiness: Readiness) -> None:
        super().__init__()
        self._tasks, self._readiness = tasks, readiness
        self.task: Task | None = None
        self._running_layer = ""
        self.imagery = narrow(QgsMapLayerComboBox())
        self.imagery.setFilters(QgsMapLayerProxyModel.Filter.RasterLayer)
        self.features = FeatureChooser()
        self.area, self.model = AreaChooser(iface.mapCanvas()), ModelChooser()
        self.output, self.options, self.preview = OutputChooser(), Options(), Preview()
        self.bar, self.status, self.live = QProgressBar(), Note(), LiveTiles(self)
        self._arrived.connect(self.live.add)
        self.caption_button = button(tr("Caption"), self._caption)
        self.resume_button = button(tr("Resume"), lambda: self._begin(IfExists.RESUME))
        self.resume_button.setToolTip(tr("Caption the tiles that the output lacks."))
        self.cancel_button = button(tr("Cancel"), self._cancel)
        self.spot_button = button(tr("Caption one spot"), self.spot_wanted.emit)
        self.spot_button.setToolTip(tr("Click the map to see what the model says of that place."))
        self.sample = SampleOffer(iface, tasks, readiness)
        self._lay_out()

        self._timer = delayed(self, self._update_preview, PREVIEW_DELAY_MS)
        choices = self.features.changed, self.area.changed, self.options.changed
        for signal in (*choices, self.model.currentIndexChanged):
            signal.connect(lambda *_: self._timer.start())
        self.imagery.layerChanged.connect(self._imagery_changed)
        self.features.switched.connect(self._suggest_output)
        self.output.fileChanged.connect(self._show_state)
        iface.currentLayerChanged.connect(self._follow)
        QgsProject.instance().layersRemoved.connect(self._layers_removed)
        self._follow(iface.activeLayer())
        self._imagery_changed()

    def chosen_run(self, *, whole: bool = False) -> CaptionRun:
        """Return the run that the form describes, or raise `TileScribeError`.

        It holds no live layer, so it outlasts the layer's removal. `whole` ignores the area.
        """
        layer = self.imagery.currentLayer()
        source = LayerSource(layer)
        request = self.options.request(None if whole else self.area.area(layer.crs()))
        model = ModelFolder.find(self.model.currentData())
        return CaptionRun([source], model, request, Hardware(self.options.device.currentData()))

    def showEvent(self, event: QShowEvent) -> None:
        """Start the preview, which reads imagery and so waits until it can be seen."""
        super().showEvent(event)
        self._timer.start()

    def _lay_out(self) -> None:
        form = QFormLayout()
        form.addRow(tr("Imagery"), self.imagery)
        form.addRow(tr("Caption"), self.features)
        form.addRow(tr("Area"), self.area)
        form.addRow(tr("Model"), self.model)
        form.addRow(tr("Save to"), self.output)
        layout = QVBoxLayout(self)
        layout.addWidget(self.sample)
        layout.addLayout(form)
        layout.addWidget(self.preview)
        layout.addLayout(row(self.caption_button, self.resume_button, self.bar, self.cancel_button))
        layout.addWidget(self.status)
        layout.addWidget(self.options)
        layout.addStretch()
        layout.addLayout(
            row(self.spot_button, None, button(tr("Worker…"), self._readiness.open_setup))
        )

    def _follow(self, layer: QgsMapLayer | None) -> None:
        if isinstance(layer, QgsRasterLayer) and not self.task:
            self.imagery.setLayer(layer)

    def _imagery_changed(self) -> None:
        layer = self.imagery.currentLayer()
        web = bool(layer and layer.isValid() and is_web_layer(layer))
        if web and self.area.kind.currentIndex() == WHOLE:
            self.area.kind.setCurrentIndex(VISIBLE)
        self.options.set_web(web)
        self.options.bands.clear()
        self._suggest_output()
        self._timer.start()
        self._show_state()

    def _suggest_output(self) -> None:
        features, imagery = self.features.layer, self.imagery.currentLayer()
        self.options.overlap.setEnabled(features is None)
        if imagery:
            layers = [imagery] if features is None else [features, imagery]
            self.output.suggest(" ".join(layer.name() for layer in layers))

    def _update_preview(self) -> None:
        self._tasks.drop("preview")
        if self.task or not self.isVisible():
            return
        try:
            run, read_features = self.chosen_run(), self.features.reader()
        except TileScribeError as error:
            self.preview.show_problem(str(error))
            return
        backend = QgisBackend()

        def work(feedback: QgsFeedback, say: Say) -> object:
            report = backend.report_to(feedback, say)
            return preview(backend, _with_features(run, read_features, feedback), CHIPS, report)

        task = self._tasks.replace("preview", work)
        task.succeeded.connect(self.preview.show_plan)
        task.failed.connect(self.preview.show_problem)

    def _caption(self) -> None:
        path, if_exists = self.output.path(), IfExists.STOP
        if path and has_content(path):
            answers = {tr("Replace"): IfExists.OVERWRITE, tr("Resume"): IfExists.RESUME}
            question = tr("{name} exists. Replacing its tiles keeps your reviews and edits.")
            if (answer := ask(self, question.format(name=path.name), *answers)) is None:
                return
            if_exists = answers[answer]
        self._begin(if_exists)

    def _begin(self, if_exists: IfExists) -> None:
        try:
            run, path = self.chosen_run(), self.output.require_path()
            read_features = self.features.reader()
        except TileScribeError as error:
            self.status.show_error(explain(error))
            return
        if if_exists is IfExists.RESUME and self.area.kind.currentIndex() == VISIBLE:
            run = _with_earlier_extent(run, path)
        layer_id = self.imagery.currentLayer().id()
        self._readiness.then(
            run.model, lambda: self._run(run, read_features, path, if_exists, layer_id)
        )

    def _run(
        self,
        run: CaptionRun,
        read_features: ReadFeatures | None,
        path: Path,
        if_exists: IfExists,
        layer_id: str,
    ) -> None:
        if self.task or not QgsProject.instance().mapLayer(layer_id):  # Set-up takes a while.
            return
        if any(layer.isEditable() for layer in layers_of(path)):
            self.status.show_error(
                tr("The output is being edited. Save or discard the edits first.")
            )
            return
        was_shown = bool(layers_of(path))
        notices: list[str] = []

        def ended(show: Callable[[str], None], text: str, *, finished: bool = False) -> None:
            show("\n".join([text, *notices]))
            started = was_shown or finished or task.feedback.progress() > 0
            if started and QgsProject.instance().mapLayer(layer_id):
                with suppress(StoreError):
                    read_settings(OgrStore(path))
                    layer = show_tiles(path)
                    if finished:
                        self.finished.emit(layer, self.status.text())

        self._tasks.drop("preview")
        self.status.show_text("")
        self.bar.setValue(0)
        self._running_layer = layer_id
        imagery, backend = QgsProject.instance().mapLayer(layer_id), QgisBackend()
        self.live.begin(path.stem, imagery.crs())

        def work(feedback: QgsFeedback, say: Say) -> CaptionSummary:
            whole, report = (
                _with_features(run, read_features, feedback),
                backend.report_to(feedback, say),
            )
            return caption(backend, whole, path, if_exists, report, self._arrived.emit)

        task = self.task = self._tasks.start(tr("Captioning imagery"), work)
        if not is_web_layer(imagery):  # A server's speed says nothing of the next run's.
            task.succeeded.connect(lambda summary: _remember_speed(run, summary))
        stopped = tr("Stopped. Finished tiles are kept, and Resume does the rest.")
        task.progressed.connect(self.bar.setValue)
        task.said.connect(notices.append)
        task.ended.connect(self._ended)
        task.succeeded.connect(
            lambda summary: ended(self.status.show_text, str(summary), finished=True)
        )
        task.failed.connect(lambda text: ended(self.status.show_error, text))
        task.cancelled.connect(lambda: ended(self.status.show_text, stopped))
        self._show_state()

    def _ended(self) -> None:
        self.task = None
        self.live.end()
        self._show_state()

    def _layers_removed(self, layer_ids: list[str]) -> None:
        if self._running_layer in layer_ids:
            self._cancel()

    def _cancel(self) -> None:
        if self.task:
            self.task.cancel()

    def _show_state(self) -> None:
        busy, path = self.task is not None, self.output.path()
        self.caption_button.setVisible(not busy)
        self.resume_button.setVisible(not busy and bool(path and has_content(path)))
        for widget in (self.bar, self.cancel_button):
            widget.setVisible(busy)
        for widget in (
            self.imagery,
            self.features,
            self.area,
            self.model,
            self.output,
            self.options,
        ):
            widget.setEnabled(not busy)


def _with_features(run: CaptionRun, read: ReadFeatures | None, feedback: QgsFeedback) -> CaptionRun:
    """Read the user's features in the task's thread, since there may be many."""
    return replace(run, request=replace(run.request, features=read(feedback))) if read else run


def _with_earlier_extent(run: CaptionRun, path: Path) -> CaptionRun:
    """Use the extent that an interrupted run saw, since nobody can bring the map back to it."""
    with suppress(StoreError):
        if bounds := read_settings(OgrStore(path)).area_bounds:
            return replace(run, request=replace(run.request, area=Area.of([bounds.polygon])))
    return run


def _remember_speed(run: CaptionRun, summary: CaptionSummary) -> None:
    if summary.captioned >= MIN_TIMED_TILES and not summary.of_features:
        settings.tiles_per_second(run.model.info.name).set(summary.captioned / summary.seconds)
