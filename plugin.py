"""The plugin as QGIS sees it. The dock and all behind it load when they are first wanted."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QCoreApplication, Qt
from qgis.PyQt.QtWidgets import QAction

from .api.context import use_backend
from .ui.algorithms.provider import Provider
from .ui.backend import new_backend
from .ui.locator import TileLocator
from .ui.text import NAME, icon, load_translator, tr
from .ui.zoomed_out import ZoomedOut

if TYPE_CHECKING:
    from qgis.gui import QgisInterface

    from .ui.dock.dock import Dock


class TileScribePlugin:
    """A toolbar button, a dock, a locator filter and a Processing provider."""

    def __init__(self, iface: QgisInterface) -> None:
        self._iface = iface
        self._translator = load_translator()
        self._provider: Provider | None = None
        self._locator: TileLocator | None = None
        self.zoomed_out: ZoomedOut | None = None
        self.action: QAction | None = None
        self.dock: Dock | None = None

    def initProcessing(self) -> None:
        """Add the algorithms, and lend the API our backend. `qgis_process` calls only this."""
        use_backend(new_backend)
        if self._provider is None:
            self._provider = Provider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        """Add everything to the QGIS window."""
        self.initProcessing()
        self.action = QAction(icon(), NAME, self._iface.mainWindow())
        self.action.setObjectName("tilescribeOpen")
        self.action.setToolTip(tr("TileScribe: caption imagery and search it in words"))
        self.action.triggered.connect(self.open_dock)
        self._iface.addToolBarIcon(self.action)
        self._iface.addPluginToRasterMenu(NAME, self.action)
        self._locator = TileLocator(self._show_search)
        self._iface.registerLocatorFilter(self._locator)
        self.zoomed_out = ZoomedOut(self._iface.mainWindow())

    def unload(self) -> None:
        """Undo `initGui`, and stop whatever is running."""
        if self.dock:
            self._iface.removeDockWidget(self.dock)
            self.dock.shut_down()
        if self.zoomed_out:
            self.zoomed_out.shut_down()
        if self._locator:
            self._iface.deregisterLocatorFilter(self._locator)
        if self.action:
            self._iface.removePluginRasterMenu(NAME, self.action)
            self._iface.removeToolBarIcon(self.action)
            self.action.deleteLater()
        if self._provider:
            self._provider.stop_running()
            QgsApplication.processingRegistry().removeProvider(self._provider)
        use_backend(None)
        QCoreApplication.removeTranslator(self._translator)
        self.dock = self._locator = self.action = self._provider = self.zoomed_out = None

    def open_dock(self) -> Dock:
        """Show the dock, building it the first time."""
        if self.dock is None:
            from .ui.dock.dock import Dock

            self.dock = Dock(self._iface)
            area = Qt.DockWidgetArea.RightDockWidgetArea
            self._iface.addTabifiedDockWidget(area, self.dock, [], True)
        self.dock.setUserVisible(True)
        return self.dock

    def _show_search(self, query: str, path: str, fid: int) -> None:
        self.open_dock().show_search(query, path, fid)
