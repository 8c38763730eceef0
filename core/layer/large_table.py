"""A large tile layer, left in its file and read as it is needed.

It gives what a `Table` gives. Search takes a few columns in bulk, and whole rows only for its hits.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ..errors import StoreError
from ..files import stamp_of
from ..geometry import Bounds, Polygon
from ..search.blocks import BLOCK, Answers, byte_rows
from ..shapes import Shape
from . import geopackage
from .geopackage import quoted
from .record import Record
from .schema import UNFAMILIAR
from .settings import read_settings
from .store import Store

LARGE = 50_000  # Features. A smaller layer is read whole.
PAGE, MAX_KEPT = 64, 20_000  # Rows that are fetched around one that is wanted, and that are kept.
# A GeoPackage's blob of a ring of five points, as GDAL writes it: a header, an envelope, and WKB.
_RECTANGLE = np.dtype(
    [("header", "V8"), ("envelope", "<f8", 4), ("wkb", "V13"), ("ring", "<f8", (5, 2))]
)
_RECTANGLE_WKB = np.frombuffer(Bounds(0, 0, 1, 1).polygon.wkb[:13], np.uint8)
_CAPTIONED, _UNFAMILIAR, _REVIEWED = 1, 2, 4


def is_large(store: Store) -> bool:
    """Tell whether a layer is a table of many features, by its highest id."""
    if not os.path.isfile(store.path):  # noqa: PTH113 (never raises)
        return False
    with geopackage.reading(store.path) as file:
        query = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?"
        if not file.execute(query, store.table):
            return False
        ((highest,),) = file.execute(f"SELECT max(_rowid_) FROM {quoted(store.table)}")  # nosec B608
    return bool(highest and highest > LARGE)


class Column(Sequence[Any]):
    """One field of every feature. What is assigned to it stays in memory."""

    def __init__(self, table: LargeTable, name: str) -> None:
        self._table, self._name = table, name
        self._assigned: dict[int, Any] = {}

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, position: Any) -> Any:
        if position in self._assigned:
            return self._assigned[position]
        return self._table.row(int(position))[self._name]

    def __setitem__(self, position: int, value: Any) -> None:
        self._assigned[position] = value

    def __iter__(self) -> Iterator[Any]:
        stored = chain.from_iterable(self._table.blocks(self._name))
        return map(self._assigned.get, range(len(self)), stored) if self._assigned else stored

    def index(self, value: Any, *_: Any) -> int:
        """Return the first position of a value. Raises `ValueError`."""
        for position, held in enumerate(self):
            if held == value:
                return position
        raise ValueError(value)

    def copy(self) -> Column:
        """Return the field as it is stored."""
        return Column(self._table, self._name)


class LargeTable:
    """The features that the layer had when `answers` read it. A run may add more meanwhile."""

    def __init__(self, store: Store, fields: Mapping[str, type]) -> None:
        self._store, self._fields, self._from = store, fields, f"FROM {quoted(store.table)}"
        self._stamp, self._date = stamp_of(store.path), read_settings(store).date
        self.fids = np.empty(0, dtype=np.int64)
        self.columns = {name: Column(self, name) for name in fields}
        self._rows: dict[int, dict[str, Any]] = {}
        with geopackage.reading(store.path) as file:
            query = "SELECT column_name FROM gpkg_geometry_columns WHERE table_name = ?"
            ((self._geometry,),) = file.execute(query, store.table)

    def __len__(self) -> int:
        return len(self.fids)

    def answers(self, theme_field: str, tag_count: int) -> Answers:
        """Find the features, and read what every search needs of them, in one pass."""
        state = (
            f"{_CAPTIONED} * (coalesce(model_caption, '') != '')"
            f" + {_UNFAMILIAR} * ({theme_field} IS '{UNFAMILIAR}')"
            f" + {_REVIEWED} * (coalesce(review, '') != '' OR caption IS NOT model_caption)"
        )
        blob = "CAST(tag_chances AS BLOB)" if tag_count else "NULL"
        query = (
            f"SELECT 8 * _rowid_ + {state}, {blob} {self._from} WHERE _rowid_ >= ? ORDER BY _rowid_"
        )
        codes, chances, start = [np.empty(0, dtype=np.int64)], [], np.iinfo(np.int64).min
        while rows := self._execute(f"{query} LIMIT {BLOCK}", start):
            codes.append(np.array([code for code, _ in rows]))
            chances.append(byte_rows([blob for _, blob in rows], tag_count).T.copy())
            start = int(codes[-1][-1] >> 3) + 1
            if len(rows) < BLOCK:  # Only the last block may be short, though the layer grows.
                break
        self.fids = np.concatenate(codes)
        states = self.fids.astype(np.uint8)
        self.fids >>= 3
        captioned, unfamiliar = states & _CAPTIONED > 0, states & _UNFAMILIAR > 0
        return Answers(chances, captioned, unfamiliar, np.flatnonzero(states & _REVIEWED).tolist())

    def blocks(self, name: str) -> Iterator[list[Any]]:
        """Yield a field's stored values, `BLOCK` at a time. The file is free between blocks."""
        query = f"SELECT {quoted(name)} {self._from} WHERE _rowid_ BETWEEN ? AND ? ORDER BY _rowid_"
        for start in range(0, len(self), BLOCK):
            fids = self.fids[start : start + BLOCK]
            values = [value for (value,) in self._execute(query, int(fids[0]), int(fids[-1]))]
            if len(values) != len(fids):
                raise self._changed()
            yield [*map(_to_bool, values)] if self._fields.get(name) is bool else values

    def prefetch(self, positions: Iterable[int]) -> dict[int, dict[str, Any]]:
        """Fetch whole rows that are about to be read, and return all that are at hand."""
        rows = dict(self._rows) if len(self._rows) < MAX_KEPT else {}  # Other threads may read.
        if wanted := {int(self.fids[at]): at for at in positions if at not in rows}:
            names = [*self._fields, self._geometry]
            listed, fids = ", ".join(map(quoted, names)), ", ".join(map(str, wanted))
            found = self._execute(
                f"SELECT {listed}, _rowid_ {self._from} WHERE _rowid_ IN ({fids})"
            )
            if len(found) != len(wanted):
                raise self._changed()
            flags = [name for name, kind in self._fields.items() if kind is bool]
            for values in found:
                row = rows[wanted[values[-1]]] = dict(zip(names, values))
                row.update((name, _to_bool(row[name])) for name in flags)
            self._rows = rows
        return rows

    def row(self, position: int) -> dict[str, Any]:
        """Return one feature's stored values."""
        page = range(position, min(position + PAGE, len(self)))
        return self._rows.get(position) or self.prefetch(page)[position]

    def place(self, position: int) -> tuple[Bounds, Polygon | Shape | None]:
        """Return one feature's bounds, and its outline unless it fills them."""
        if "_places" in vars(self) or (
            (bounds := _rectangles([self.row(position)[self._geometry]])) is None
        ):
            return Bounds(*self.bounds[position].tolist()), self.outlines.get(position)
        return Bounds(*bounds[0].tolist()), None

    def record(self, position: int, own_fields: Iterable[str]) -> Record:
        """Return one feature. Any but `own_fields` are the user's."""
        values = {name: column[position] for name, column in self.columns.items()}
        own = {name: values.pop(name) for name in own_fields if name in values}
        (bounds, outline), fid = self.place(position), int(self.fids[position])
        return Record(bounds, fid=fid, outline=outline, user_fields=values, **own)

    @property
    def bounds(self) -> np.ndarray:
        """The (features, 4) bounds."""
        return self._places[0]

    @property
    def outlines(self) -> Mapping[int, Polygon | Shape]:
        """By position, the features that are not rectangles."""
        return self._places[1]

    @cached_property
    def _places(self) -> tuple[np.ndarray, Mapping[int, Polygon | Shape]]:
        bounds = np.empty((len(self), 4))
        for number, blobs in enumerate(self.blocks(self._geometry)):
            if (rectangles := _rectangles(blobs)) is None:  # GDAL knows every other shape.
                table = self._store.read([])
                if not np.array_equal(table.fids[: len(self)], self.fids):
                    raise self._changed()
                return table.bounds[: len(self)], table.outlines
            bounds[number * BLOCK : (number + 1) * BLOCK] = rectangles
        return bounds, {}

    def _execute(self, query: str, *values: int) -> list[tuple[Any, ...]]:
        if (stamp := stamp_of(self._store.path)) != self._stamp:
            if read_settings(self._store).date != self._date:  # A new run reuses the ids.
                raise self._changed()
            self._stamp = stamp
        with geopackage.reading(self._store.path) as file:
            return file.execute(query, *values)

    def _changed(self) -> StoreError:
        return StoreError(
            f"{self._store.path.name} has changed since it was read. Search it again."
        )


def _to_bool(value: object) -> bool | None:
    return None if value is None else bool(value)


def _rectangles(blobs: Sequence[bytes | None]) -> np.ndarray | None:
    """Return the (count, 4) bounds of some geometries, if they are all north-up rectangles."""
    raw = byte_rows(blobs, _RECTANGLE.itemsize)
    if not (raw[:, 40:53] == _RECTANGLE_WKB).all():
        return None
    rings = raw.view(_RECTANGLE)["ring"][:, 0]
    sides, diagonals = np.diff(rings, axis=1), rings[:, 2:4] - rings[:, :2]
    if not ((sides == 0).any(2).all() and diagonals.all()):
        return None
    return np.hstack([np.minimum(rings[:, 0], rings[:, 2]), np.maximum(rings[:, 0], rings[:, 2])])
