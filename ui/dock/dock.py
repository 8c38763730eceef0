"""The dock: a tab to caption and a tab to search."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from qgis.core import QgsVectorLayer
from qgis.gui import QgisInterface, QgsDockWidget, QgsScrollArea
from qgis.PyQt import sip
from qgis.PyQt.QtWidgets import QFrame, QTabWidget

from ...core.errors import TileScribeError
from ...core.jobs.inspect import inspect_tile
from ...core.layer.hits import Hit
from ..backend.backend import QgisBackend
from ..backend.picture_request import model_of
from ..project.layers import tile_layers
from ..tasks import Tasks
from ..text import NAME, tr
from ..worker.readiness import Readiness
from .caption_tab.panel import CaptionPanel
from .caption_tab.spot_tool import SpotTool
from .change_tab.panel import ChangePanel
from .collect_tab.panel import CollectPanel
from .inspector import Inspector
from .search_tab.panel import SearchPanel
from .zones_tab.panel import ZonesPanel


class Dock(QgsDockWidget):
    """Owns the panels and everything that they have running."""

    def __init__(self, iface: QgisInterface) -> None:
        super().__init__(NAME, iface.mainWindow())
        self.setObjectName("tilescribeDock")
        self._canvas = iface.mapCanvas()
        self.tasks = Tasks()
        self.readiness, self.inspector = Readiness(self.tasks, self), Inspector(self.tasks, self)
        self.caption = CaptionPanel(iface, self.tasks, self.readiness)
        self.search = SearchPanel(self._canvas, self.tasks, self.readiness)
        self.zones = ZonesPanel(self._canvas, self.tasks)
        self.collect = CollectPanel(self._canvas, self.tasks)
        self.change = ChangePanel(self._canvas, self.tasks)
        self.spot_tool = SpotTool(self._canvas, self.caption, self.inspector)
        scroller = QgsScrollArea()
        scroller.setWidgetResizable(True)
        scroller.setFrameShape(QFrame.Shape.NoFrame)
        scroller.setWidget(self.caption)
        self.tabs = QTabWidget()
        self.tabs.addTab(scroller, tr("Caption"))
        self.tabs.addTab(self.search, tr("Search"))
        self.tabs.addTab(self.collect, tr("Collect"))
        self.tabs.addTab(self.zones, tr("Zones"))
        self.tabs.addTab(self.change, tr("Change"))
        self.tabs.setCurrentIndex(1 if tile_layers() else 0)
        self.setWidget(self.tabs)
        self.caption.finished.connect(self._captioned)
        self.caption.spot_wanted.connect(self._start_spot_tool)
        self.search.toolbar.attention_wanted.connect(lambda hits: self._inspect(hits[0]))
        self.search.toolbar.collection_wanted.connect(self._collect_from)
        self.tabs.currentChanged.connect(lambda _: self.search.highlight.clear())
        self.closed.connect(self.search.highlight.clear)

    def show_search(self, query: str, path: str, fid: int) -> None:
        """Show a search from the locator bar."""
        self.tabs.setCurrentWidget(self.search)
        self.search.show_search(query, Path(path), fid)

    def shut_down(self) -> None:
        """Stop all work, leave nothing on the map, and delete the dock."""
        self.tasks.shut_down()
        self.caption.live.end()
        self.search.highlight.clear()
        self.collect.highlight.clear()
        tools = self.spot_tool, self.search.examples.box_tool
        for tool in tools:
            self._canvas.unsetMapTool(tool)
        for part in (*tools, self):
            sip.delete(part)  # At once, so that no timer or signal starts new work.

    def _captioned(self, layer: QgsVectorLayer, summary: str) -> None:
        self.search.list_layers(layer)
        self.search.news.show_text(summary)
        self.tabs.setCurrentWidget(self.search)
        self.search.query.setFocus()

    def _collect_from(self, examples: list[Hit]) -> None:
        self.tabs.setCurrentWidget(self.collect)
        self.collect.start_from(examples)

    def _inspect(self, hit: Hit) -> None:
        recorded = hit.layer.settings
        try:
            model = model_of(recorded, hit.record.model_name)
        except TileScribeError as error:
            self.inspector.show_error(str(error))
            return
        backend = QgisBackend()
        inspect = partial(inspect_tile, backend, hit, model, backend.find_rasters(recorded.sources))
        self.readiness.then(model, lambda: self.inspector.start(backend, inspect))

    def _start_spot_tool(self) -> None:
        try:
            model = self.caption.chosen_run(whole=True).model
        except TileScribeError as error:
            self.caption.status.show_error(str(error))
        else:
            self.readiness.then(model, lambda: self._canvas.setMapTool(self.spot_tool))
