"""Search a change layer, and review its tiles with both dates in view."""

from __future__ import annotations

from qgis.core import QgsProject, QgsVectorLayer
from qgis.gui import QgsFilterLineEdit, QgsMapCanvas
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import QComboBox, QLabel, QSlider, QVBoxLayout, QWidget

from ....core.change.report import evidence_used
from ....core.errors import StoreError, TileScribeError
from ....core.jobs.compare import ChangeSummary
from ....core.jobs.select import select
from ....core.layer.changes import CHANGED
from ....core.layer.hits import Hits
from ....core.layer.selection import Selection
from ....core.layer.settings import read_settings
from ....core.tags import EVEN_CHANCE
from ...backend.backend import QgisBackend
from ...backend.map_store import MapStore
from ...backend.toolkit import QgisToolkit
from ...project.layers import show_tiles, tile_layers
from ...tasks import Tasks
from ...text import tr
from ...widgets import Note, delayed, narrow, row
from ..search_tab.actions import VerdictActions
from ..search_tab.exporting import start_export
from ..search_tab.gallery import Gallery
from ..search_tab.highlight import Highlight
from .form import CompareForm, chosen_layer, offer_layers
from .pairs import PairThumbnails, change_card

TYPING_DELAY_MS = 150


class ChangePanel(QWidget):
    """The Change tab. With no query it lists the changed tiles, the most changed first."""

    def __init__(self, canvas: QgsMapCanvas, tasks: Tasks) -> None:
        super().__init__()
        self._tasks, self._highlight = tasks, Highlight(canvas)
        self._thumbnails = PairThumbnails(tasks, self)
        self._listed: list[object] = []  # What the hits answer, so that a review keeps its place.
        self.form, self.layer = CompareForm(tasks), narrow(QComboBox())
        self.query = QgsFilterLineEdit()
        self.query.setShowSearchIcon(True)
        self.query.setPlaceholderText(tr("new buildings, lost trees, …"))
        self.cut = QSlider(Qt.Orientation.Horizontal)
        self.cut.setRange(1, 100)
        self.cut.setValue(round(100 * EVEN_CHANCE))
        self.cut.setToolTip(tr("How much a tile must have changed."))
        self.status, self.news, self.hits = Note(), Note(), Hits(QgisToolkit())
        self.gallery = Gallery(self._thumbnails, change_card, pictures=2)
        self.toolbar = VerdictActions(self.gallery)
        exports = {tr("These tiles…"): self._export}
        self.toolbar.add_group(self.toolbar.add_menu(tr("Export")), exports)
        self._timer = delayed(self, self.refresh, TYPING_DELAY_MS)
        self._layers_timer = delayed(self, self.list_layers)  # The layer tree is filled later.
        self._lay_out()
        self._connect()

    def list_layers(self, chosen: QgsVectorLayer | None = None) -> None:
        """Offer the project's layers of one date for comparing, and its change layers."""
        layers = tile_layers()
        changes = [*filter(_compares_dates, layers)]
        self.form.offer([layer for layer in layers if layer not in changes])
        offer_layers(self.layer, changes, chosen.id() if chosen else self.layer.currentData())
        self._thumbnails.reset()
        self._timer.start()

    def refresh(self) -> None:
        """Search in the background with the form as it stands."""
        self._timer.stop()
        self._tasks.drop("changes")
        try:
            if (layer := chosen_layer(self.layer)) is None:
                raise StoreError(tr("Caption each date into a layer of its own, and compare them."))
            store, backend = MapStore(layer), QgisBackend()
        except TileScribeError as error:
            self._show_problem(str(error))
            return
        selection = Selection(self.query.text().strip() or CHANGED, cut=self.cut.value() / 100)
        task = self._tasks.replace(
            "changes", lambda *_: select(backend, [backend.open_layer(store)], selection)
        )
        task.succeeded.connect(lambda hits: self._show(selection, hits))
        task.failed.connect(self._show_problem)

    def showEvent(self, event: QShowEvent) -> None:
        """Catch up with the project, which is not followed while the tab is hidden."""
        super().showEvent(event)
        self._layers_timer.start()

    def _lay_out(self) -> None:
        layout = QVBoxLayout(self)
        layout.addWidget(self.form)
        layout.addLayout(row(self.query, self.layer))
        layout.addLayout(row(QLabel(tr("Slight")), self.cut, QLabel(tr("Great"))))
        layout.addWidget(self.status)
        layout.addWidget(self.gallery, 1)
        self.gallery.setMinimumHeight(20)  # It gives way to the open form on a small screen.
        layout.addWidget(self.toolbar)
        layout.addWidget(self.news)

    def _connect(self) -> None:
        for signal in (self.query.textChanged, self.layer.activated, self.cut.valueChanged):
            signal.connect(self._refresh_soon)
        self.query.returnPressed.connect(self._enter_gallery)
        self.form.finished.connect(self._compared)
        self.gallery.visited.connect(lambda hit: self._highlight.go_to(hit, zoom=True))
        self._thumbnails.missing.connect(self.news.show_text)
        self.toolbar.failed.connect(self.news.show_error)
        self.toolbar.undone_unseen.connect(self._relist)
        QgsProject.instance().layersAdded.connect(self._layers_changed)
        QgsProject.instance().layersRemoved.connect(self._layers_changed)

    def _compared(self, summary: ChangeSummary) -> None:
        self.query.clear()
        self.list_layers(show_tiles(summary.path))
        self.news.show_text(str(summary))
        self.form.setCollapsed(True)
        self.query.setFocus()

    def _show(self, selection: Selection, hits: Hits) -> None:
        listed = [selection, *hits.layers]
        if listed == self._listed:
            return
        self._list(hits, listed)
        found = tr("{count} of {total} tiles: {query}.").format(
            count=f"{len(hits):,}", total=f"{hits.total:,}", query=hits.understood
        )
        sides = tr("Before is on the left.") if hits else ""
        lines = found, sides, evidence_used(hits.layers[0].settings), *hits.notices
        self.status.show_text(" ".join(filter(None, lines)))

    def _show_problem(self, text: str) -> None:
        self._list(Hits(self.hits.toolkit), [])
        self.status.show_text(text)

    def _list(self, hits: Hits, listed: list[object]) -> None:
        self.hits, self._listed = hits, listed
        self._thumbnails.forget_requests()
        self.gallery.show_hits(hits)

    def _export(self) -> None:
        if task := start_export(self.hits, self._tasks, self):
            task.succeeded.connect(lambda summary: self.news.show_text(str(summary)))
            task.failed.connect(self.news.show_error)

    def _enter_gallery(self) -> None:
        self.gallery.setFocus()
        self.gallery.choose(0)

    def _layers_changed(self) -> None:
        if self.isVisible():
            self._layers_timer.start()

    def _relist(self) -> None:
        self._listed = []
        self.refresh()

    def _refresh_soon(self) -> None:
        self._timer.start()


def _compares_dates(layer: QgsVectorLayer) -> bool:
    try:
        return "gained" in layer.fields().names() and bool(read_settings(MapStore(layer)).before)
    except StoreError:
        return False
