"""Search from QGIS's locator bar: `tile river`."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import TYPE_CHECKING

from qgis.core import QgsFeedback, QgsLocatorContext, QgsLocatorFilter, QgsLocatorResult

from ..core.errors import TileScribeError
from ..core.layer.selection import Selection
from . import settings
from .backend import new_backend
from .project.layers import tile_layers
from .text import tr

if TYPE_CHECKING:
    from .backend.map_store import MapStore

MAX_RESULTS = 30


class TileLocator(QgsLocatorFilter):
    """Lists the best tiles of the project's tile layers."""

    def __init__(self, show: Callable[[str, str, int], None]) -> None:
        """Call `show` with the query, and the file and feature id of a tile that is picked."""
        super().__init__()
        self._show = show
        self._stores: list[MapStore] = []
        self.setUseWithoutPrefix(False)  # Reading a large layer is too slow for every keystroke.

    def clone(self) -> TileLocator:
        """Return a copy for one search."""
        return TileLocator(self._show)

    def name(self) -> str:
        """Return the id."""
        return "tilescribe"

    def displayName(self) -> str:
        """Return the heading of the results."""
        return tr("TileScribe tiles")

    def prefix(self) -> str:
        """Return what the user types first."""
        return "tile"

    def prepare(self, _text: str, _context: QgsLocatorContext) -> list[str]:
        """Look at the project, while still in the main thread."""
        from .backend.map_store import stores_of

        self._backend = new_backend()
        self._stores = list(stores_of(tile_layers()).values())
        return []

    def fetchResults(self, text: str, _context: QgsLocatorContext, feedback: QgsFeedback) -> None:
        """Search, in a thread of the locator's."""
        from ..core.jobs.select import select

        try:
            layers = [self._backend.open_layer(store) for store in self._stores]
            selection = Selection(text, cut=settings.CUT_PERCENT.get() / 100)
            hits = select(self._backend, layers, selection)
        except TileScribeError:  # The user is still typing, and the dock will explain the rest.
            return
        for hit in [] if feedback.isCanceled() else hits[:MAX_RESULTS]:
            picked = json.dumps([text, str(hit.layer.path), hit.fid])
            result = QgsLocatorResult(self, hit.caption, picked)
            result.description, result.score = hit.tile_id or "", hit.score
            self.resultFetched.emit(result)

    def triggerResult(self, result: QgsLocatorResult) -> None:
        """Show the search in the dock, and go to the tile."""
        picked = result.userData
        self._show(*json.loads(picked() if callable(picked) else picked))
