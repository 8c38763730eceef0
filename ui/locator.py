"""Search from QGIS's locator bar: `tile river`."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from qgis.core import QgsLocatorFilter, QgsLocatorResult

from ..core.errors import TileScribeError
from ..core.search.ranking import Scope, search
from . import settings
from .project.indexes import index_of
from .project.layers import file_of, tile_layers
from .text import tr

MAX_RESULTS = 30


class TileLocator(QgsLocatorFilter):
    """Lists the best tiles of the project's tile layers."""

    def __init__(self, show: Callable[[str, str, int], None]) -> None:
        """`show` is given the query, and the file and feature id of the tile that was picked."""
        super().__init__()
        self._show = show
        self._paths: list[Path] = []
        self.setUseWithoutPrefix(False)  # Reading a large layer is too slow for every keystroke.

    def clone(self) -> TileLocator:
        """A copy for one search."""
        return TileLocator(self._show)

    def name(self) -> str:
        """The id."""
        return "tilescribe"

    def displayName(self) -> str:
        """The heading of the results."""
        return tr("TileScribe tiles")

    def prefix(self) -> str:
        """What the user types first."""
        return "tile"

    def prepare(self, _text: str, _context: Any) -> list[str]:
        """Look at the project, while still in the main thread."""
        self._paths = list(dict.fromkeys(filter(None, map(file_of, tile_layers()))))
        return []

    def fetchResults(self, text: str, _context: Any, feedback: Any) -> None:
        """Search, in a thread of the locator's."""
        try:
            scope = Scope([*map(index_of, self._paths)], cut=settings.CUT_PERCENT.get() / 100)
            results = search(text, scope)
        except TileScribeError:  # The user is still typing, and the dock will explain the rest.
            return
        for rank in range(0 if feedback.isCanceled() else min(len(results), MAX_RESULTS)):
            hit = results[rank]
            values = hit.record.values
            picked = json.dumps([text, str(hit.index.tiles.path), values["fid"]])
            result = QgsLocatorResult(self, values["caption"], picked)
            result.description, result.score = values["tile_id"] or "", hit.score
            self.resultFetched.emit(result)

    def triggerResult(self, result: QgsLocatorResult) -> None:
        """Show the search in the dock, and go to the tile."""
        picked = result.userData
        self._show(*json.loads(picked() if callable(picked) else picked))
