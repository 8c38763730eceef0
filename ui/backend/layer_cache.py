"""Tile layers in memory, read once and shared by the dock, the locator and Processing."""

from __future__ import annotations

import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...core.errors import ModelError
from ...core.files import Stamp, stamp_of
from ...core.layer.store import Store, address_of_table
from ...core.layer.tile_layer import TileLayer
from ...core.search.query_table import QueryTable
from ...models.folder import find_query_table
from .. import settings
from ..project.layers import address_of, tile_layers
from .map_store import MapStore


class _Loaded(NamedTuple):
    stamp: Stamp
    changes: list[object]  # See `MapStore.changes`.
    layer: TileLayer


_loaded: dict[Path, _Loaded] = {}
_lock = threading.Lock()


def load(store: Store) -> TileLayer:
    """Return a store's layer, read again if it has changed. Any thread may ask."""
    address = address_of_table(store.path, store.table)
    with _lock:
        state = stamp_of(store.path), store.changes if isinstance(store, MapStore) else []
        if address not in _loaded or _loaded[address][:2] != state:
            _loaded[address] = _Loaded(
                *state, TileLayer(store, _find_table, is_edited=bool(state[1]))
            )
        return _loaded[address].layer


def is_current(layer: TileLayer) -> bool:
    """Tell whether the layer still mirrors the whole of its file."""
    return _loaded.get(layer.address) == (stamp_of(layer.path), [], layer)


def mark_current(layer: TileLayer) -> None:
    """Note that the file and the layer get the same change, so it need not be read again."""
    _loaded[layer.address] = _Loaded(stamp_of(layer.path), [], layer)


def forget_unused() -> None:
    """Free the layers that are not in the project."""
    for address in set(_loaded) - set(map(address_of, tile_layers())):
        del _loaded[address]


def _find_table(space: str) -> QueryTable | None:
    with suppress(ModelError):  # A model folder may be damaged.
        return find_query_table(space, *settings.model_folders())
    return None
