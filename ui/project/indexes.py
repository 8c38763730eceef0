"""Search indexes, read once and shared by the dock, the locator and Processing."""

from __future__ import annotations

import threading
from contextlib import suppress
from pathlib import Path

from ...core.errors import ModelError
from ...core.search.index import TileIndex
from ...core.search.query_table import QueryTable
from ...models.folder import find_query_table
from .. import settings
from ..backend.store import OgrStore
from .layers import file_of, tile_layers

Stamp = list[tuple[int, int]]
_loaded: dict[Path, tuple[Stamp, TileIndex]] = {}
_lock = threading.Lock()


def index_of(path: Path) -> TileIndex:
    """A file's index, read again if the file has changed. Any thread may ask."""
    with _lock:
        stamp = _stamp(path)
        if path not in _loaded or _loaded[path][0] != stamp:
            _loaded[path] = stamp, TileIndex(OgrStore(path), _find_table)
        return _loaded[path][1]


def is_current(index: TileIndex) -> bool:
    """Whether the index still mirrors its file."""
    return _loaded.get(index.tiles.path) == (_stamp(index.tiles.path), index)


def mark_current(index: TileIndex) -> None:
    """Note that the file and its index had the same change, so it need not be read again."""
    _loaded[index.tiles.path] = _stamp(index.tiles.path), index


def forget_unused() -> None:
    """Free the indexes of layers that have left the project."""
    for path in set(_loaded) - {file_of(layer) for layer in tile_layers()}:
        del _loaded[path]


def _stamp(path: Path) -> Stamp:
    """SQLite commits to a side file while QGIS has the layer open for editing."""
    stamp = []
    for file in (path, Path(f"{path}-wal")):
        with suppress(OSError):
            if (status := file.stat()).st_size:
                stamp.append((status.st_mtime_ns, status.st_size))
    return stamp


def _find_table(space: str) -> QueryTable | None:
    with suppress(ModelError):  # A model folder may be damaged.
        return find_query_table(space, *settings.model_folders())
    return None
