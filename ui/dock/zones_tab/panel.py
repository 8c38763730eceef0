"""Choose tiles and zones, and see each zone's figures."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import QgsMapLayerProxyModel, QgsProject, QgsRectangle, QgsVectorLayer
from qgis.gui import QgsMapCanvas, QgsMapLayerComboBox
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QFileDialog,
    QFormLayout,
    QStackedWidget,
    QVBoxLayout,
    QWidget,
)

from ....core.errors import StoreError, TileScribeError
from ....core.export.zone_figures import answers, subject_figures, theme_figures
from ....core.export.zone_files import FORMATS, file_filter
from ....core.jobs.check import check
from ....core.jobs.summarize import summarize
from ....core.zones.quick_check import QuickCheck
from ....core.zones.subjects import COLLECTION, TAG, THEME, Subject
from ....core.zones.summary import Summary
from ... import settings
from ...backend.backend import QgisBackend
from ...backend.map_store import MapStore
from ...backend.vectors import vectors_of_layer
from ...coordinates import parse_crs, reprojected, to_geometry
from ...project.layers import add_on_top, tile_layers
from ...tasks import Tasks, explain
from ...text import tr
from ...widgets import Note, button, delayed, narrow, row
from ..caption_tab.output_chooser import default_folder, file_name
from .judging import Judging
from .table import ZoneTable

REFRESH_DELAY_MS = 150
ZOOM_MARGIN = 1.2


class ZonesPanel(QStackedWidget):
    """The Zones tab. Its figures are summed anew whenever it is shown, or its form changes."""

    def __init__(self, canvas: QgsMapCanvas, tasks: Tasks) -> None:
        super().__init__()
        self._canvas, self._tasks = canvas, tasks
        self.summary: Summary | None = None
        self.layer, self.subject = narrow(QComboBox()), narrow(QComboBox())
        self.zones = narrow(QgsMapLayerComboBox())
        self.zones.setFilters(QgsMapLayerProxyModel.Filter.PolygonLayer)
        self.zones.setAllowEmptyLayer(True, tr("Whole layer"))
        self.zones.setLayer(None)
        self.zones.setToolTip(tr("If some of its polygons are selected, only those count."))
        self.subject.setMaxVisibleItems(25)
        self.status, self.news, self.table, self.judging = (
            Note(),
            Note(),
            ZoneTable(),
            Judging(tasks),
        )
        self.check_button = button(tr("Quick check"), self._start_check)
        self.check_button.setToolTip(tr("Judge a random sample, for a figure with a 95% interval."))
        self.report_button = button(tr("Report…"), partial(self._export, ".html"))
        self.export_button = button(tr("Export…"), partial(self._export, ".gpkg"))
        self._timer = delayed(self, self.refresh, REFRESH_DELAY_MS)
        self._lay_out()
        self._show(None)
        self.layer.activated.connect(self._refresh_soon)
        self.zones.layerChanged.connect(self._refresh_soon)
        self.subject.currentIndexChanged.connect(self._show_subject)
        self.table.visited.connect(self._visit)
        self.judging.finished.connect(self._end_check)
        canvas.selectionChanged.connect(self._selection_changed)
        QgsProject.instance().layersAdded.connect(self._refresh_soon)
        QgsProject.instance().layersRemoved.connect(self._refresh_soon)

    def refresh(self) -> None:
        """Sum in the background with the form as it stands."""
        self._timer.stop()
        self._tasks.drop("zones")
        self._list_layers()
        self._show(None)
        try:
            work = self._work(summarize)
        except TileScribeError as error:
            self.setCurrentIndex(0)
            self.status.show_text(str(error))
            return
        self.status.show_text(tr("Summing…"))
        task = self._tasks.replace("zones", work)
        task.succeeded.connect(self._show)
        task.failed.connect(self.status.show_error)

    def showEvent(self, event: QShowEvent) -> None:
        """Follow the verdicts that were given in the meantime."""
        super().showEvent(event)
        self._refresh_soon()

    def _lay_out(self) -> None:
        page, form = QWidget(), QFormLayout()
        form.addRow(tr("Tiles"), self.layer)
        form.addRow(tr("Zones"), self.zones)
        form.addRow(tr("Show"), self.subject)
        layout = QVBoxLayout(page)
        layout.addLayout(form)
        layout.addWidget(self.status)
        layout.addWidget(self.table, 1)
        layout.addLayout(row(self.check_button, None, self.report_button, self.export_button))
        layout.addWidget(self.news)
        self.addWidget(page)
        self.addWidget(self.judging)

    def _list_layers(self) -> None:
        chosen = self.layer.currentData()
        self.layer.clear()
        for layer in tile_layers():
            self.layer.addItem(layer.name(), layer.id())
        self.layer.setCurrentIndex(max(0, self.layer.findData(chosen)))

    def _work(self, job: Callable[..., Any], **options: Any) -> Callable[..., Any]:
        """Read the form now, and return a task's work: `job` on those tiles and zones."""
        if (layer := QgsProject.instance().mapLayer(self.layer.currentData() or "")) is None:
            raise StoreError(tr("Caption some imagery, or add a tile layer to the project."))
        backend, store, zones = QgisBackend(), MapStore(layer), self.zones.currentLayer()
        if zones is not None:
            options["zones"] = vectors_of_layer(
                zones, selected_only=zones.selectedFeatureCount() > 0
            )
        return lambda feedback, say: job(
            backend, backend.open_layer(store), **options, feedback=backend.report_to(feedback, say)
        )

    def _start(
        self, title: str, job: Callable[..., Any], done: Callable[[Any], None], **options: Any
    ) -> None:
        self.news.show_text("")
        try:
            task = self._tasks.start(title, self._work(job, **options))
        except TileScribeError as error:
            self.news.show_error(explain(error))
        else:
            task.succeeded.connect(done)
            task.failed.connect(self.news.show_error)

    def _show(self, summary: Summary | None) -> None:
        self.summary = summary
        if summary is not None:
            chosen, subjects = self.subject.currentData(), summary.subjects
            kinds = {COLLECTION: tr("collection"), TAG: tr("tag"), THEME: tr("theme")}
            self.subject.blockSignals(True)
            self.subject.clear()
            self.subject.addItem(tr("All themes"), "")
            for each in (*subjects.collections, *subjects.themes[:-2], *sorted(subjects.tags)):
                self.subject.addItem(f"{each.label} ({kinds[each.kind]})", str(each))
            self.subject.setCurrentIndex(max(0, self.subject.findData(chosen)))
            self.subject.blockSignals(False)
        self._show_subject()

    def _chosen_subject(self) -> Subject | None:
        text = self.subject.currentData()
        return self.summary.subjects.find(text) if text and self.summary is not None else None

    def _show_subject(self) -> None:
        summary, subject = self.summary, self._chosen_subject()
        for widget in (self.subject, self.check_button, self.report_button, self.export_button):
            widget.setEnabled(summary is not None)
        if summary is None:
            self.table.show_figures(None)
            return
        self.status.show_text(" ".join([*answers(summary, subject), *summary.notices]))
        self.table.show_figures(
            subject_figures(summary, subject) if subject else theme_figures(summary)
        )

    def _visit(self, number: int) -> None:
        if self.summary is None or not (shape := self.summary.overlay.regions[number].shape):
            return
        crs = parse_crs(self.summary.overlay.layer.crs_wkt)
        zone = reprojected(to_geometry(shape), crs, self._canvas.mapSettings().destinationCrs())
        view = QgsRectangle(zone.boundingBox())
        view.scale(ZOOM_MARGIN)
        self._canvas.setExtent(view)
        self._canvas.refresh()
        self._canvas.flashGeometries([zone])

    def _start_check(self) -> None:
        if subject := self.subject.currentData():
            self._start(tr("Drawing a sample"), check, self._judge, subject=subject)
        else:
            self.news.show_error(tr("A check is of one thing. Choose it under Show first."))
            self.subject.setFocus()

    def _judge(self, quick: QuickCheck) -> None:
        self.judging.start(quick)
        self.setCurrentWidget(self.judging)
        self.judging.setFocus(Qt.FocusReason.OtherFocusReason)

    def _end_check(self) -> None:
        self.setCurrentIndex(0)
        self.refresh()

    def _export(self, suffix: str) -> None:
        if self.summary is None:
            return
        layer, subject = self.summary.overlay.layer, self._chosen_subject()
        stem = file_name(f"{layer.path.stem} {subject.name if subject else 'zones'}")
        name, chosen_filter = QFileDialog.getSaveFileName(
            self, tr("Save the summary"), str(default_folder() / stem), file_filter(first=suffix)
        )
        if not name:
            return
        # The dialog has asked before replacing the name that was typed, and no other.
        typed_in_full = Path(name).suffix.lower() in FORMATS
        suffix = next((known for known in FORMATS if known in chosen_filter), suffix)
        output = Path(name if typed_in_full else name + suffix)
        settings.OUTPUT_FOLDER.set(str(output.parent))
        self._start(
            tr("Summarizing zones"),
            summarize,
            self._exported,
            output=output,
            subject=self.subject.currentData(),
            rasters=QgisBackend().find_rasters(layer.settings.sources),
            overwrite=typed_in_full,
        )

    def _exported(self, summary: Summary) -> None:
        saved = tr("Saved {path}.").format(path=summary.path)
        self.news.show_text(" ".join([saved, *summary.notices]))
        if summary.path and summary.path.suffix.lower() == ".gpkg":
            add_on_top(QgsVectorLayer(f"{summary.path}|layername=zones", summary.path.stem, "ogr"))

    def _selection_changed(self, layer: object) -> None:
        if layer is self.zones.currentLayer():
            self._refresh_soon()

    def _refresh_soon(self) -> None:
        if self.isVisible():
            self._timer.start()
