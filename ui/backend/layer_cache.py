"""Tile layers in memory, read once and shared by the dock, the locator and Processing."""

from __future__ import annotations

import threading
from contextlib import suppress
from pathlib import Path

from ...core.errors import ModelError
from ...core.layer.tile_layer import TileLayer
from ...core.search.query_table import QueryTable
from ...models.folder import find_query_table
from .. import settings
from ..project.layers import file_of, tile_layers
from .store import OgrStore

Stamp = list[tuple[int, int]]  # The time and size of a file, and of its write-ahead log.
_loaded: dict[Path, tuple[Stamp, TileLayer]] = {}
_lock = threading.Lock()


def load(path: Path) -> TileLayer:
    """Return a file's layer, read again if the file has changed. Any thread may ask."""
    with _lock:
        stamp = _stamp(path)
        if path not in _loaded or _loaded[path][0] != stamp:
            _loaded[path] = stamp, TileLayer(OgrStore(path), _find_table)
        return _loaded[path][1]


def is_current(layer: TileLayer) -> bool:
    """Tell whether the layer still mirrors its file."""
    return _loaded.get(layer.path) == (_stamp(layer.path), layer)


def mark_current(layer: TileLayer) -> None:
    """Note that the file and the layer get the same change, so it need not be read again."""
    _loaded[layer.path] = _stamp(layer.path), layer


def forget_unused() -> None:
    """Free the layers that are not in the project."""
    for path in set(_loaded) - {file_of(layer) for layer in tile_layers()}:
        del _loaded[path]


def _stamp(path: Path) -> Stamp:
    stamp = []
    for file in (path, Path(f"{path}-wal")):  # SQLite commits to the log while QGIS is editing.
        with suppress(OSError):
            if (status := file.stat()).st_size:
                stamp.append((status.st_mtime_ns, status.st_size))
    return stamp


def _find_table(space: str) -> QueryTable | None:
    with suppress(ModelError):  # A model folder may be damaged.
        return find_query_table(space, *settings.model_folders())
    return None
