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

    def prepare(self, text: str, _context: QgsLocatorContext) -> list[str]:
        """Look at the project, while still in the main thread. Returns words to complete."""
        from ..core.search.spelling import complete, completions
        from .backend.map_store import stores_of

        self._backend = new_backend()
        self._stores = list(stores_of(tile_layers()).values())
        return complete(text, completions([], self._backend.language))

    def fetchResults(self, text: str, _context: QgsLocatorContext, feedback: QgsFeedback) -> None:
        """Search, in a thread of the locator's."""
        from ..core.jobs.overview import overview
        from ..core.jobs.select import select

        try:
            layers = [self._backend.open_layer(store) for store in self._stores]
            selection = Selection(text.strip() or None, cut=settings.CUT_PERCENT.get() / 100)
            hits = select(self._backend, layers, selection)
        except TileScribeError:  # The user is still typing, and the dock will explain the rest.
            return
        if selection.query is None:
            for thing, count in overview(hits).counts.items():
                self._offer(f"{thing} ({count:,})", thing, count / len(hits))
            return
        listed = hits.with_closest or hits
        for hit in [] if feedback.isCanceled() else listed[:MAX_RESULTS]:
            picked = json.dumps([text, str(hit.layer.path), hit.fid])
            result = QgsLocatorResult(self, hit.caption, picked)
            result.description, result.score = hit.why, hit.score
            result.group = hits.understood if hit.is_match else hits.closest_heading
            self.resultFetched.emit(result)
        if hits.suggestion:
            self._offer(tr("Did you mean: {query}").format(query=hits.suggestion), hits.suggestion)

    def _offer(self, label: str, query: str, score: float = 0) -> None:
        result = QgsLocatorResult(self, label, json.dumps([query, "", 0]))
        result.score = score
        self.resultFetched.emit(result)

    def triggerResult(self, result: QgsLocatorResult) -> None:
        """Show the search in the dock, and go to the tile."""
        picked = result.userData
        self._show(*json.loads(picked() if callable(picked) else picked))
