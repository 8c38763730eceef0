"""A large tile layer, left in its file and read as it is needed.

It gives what a `Table` gives. Search takes a few columns in bulk, and whole rows only for its hits.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from ..errors import StoreError
from ..files import stamp_of
from ..geometry import Bounds, Polygon
from ..search.blocks import BLOCK, Answers, as_lines, byte_rows
from ..shapes import Shape
from ..threads import map_ahead
from . import bulk, geopackage
from .geopackage import quoted
from .record import Record
from .schema import UNFAMILIAR
from .settings import read_settings
from .store import Store, record_at

LARGE = 50_000  # Features. A smaller layer is read whole.
PAGE, MAX_KEPT = 64, 10_000  # Rows that are fetched around one that is wanted, and that are kept.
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

    def __init__(self, store: Store, fields: Mapping[str, type], run_date: str) -> None:
        self._store, self._fields, self._from = store, fields, f"FROM {quoted(store.table)}"
        self._stamp, self._date = stamp_of(store.path), run_date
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
        blob = "tag_chances" if tag_count else "NULL"
        joined = bulk.joined_integers(f"8 * _rowid_ + {state}"), bulk.joined_bytes(blob, tag_count)
        codes, chances = [np.empty(0, dtype=np.int64)], []
        for count, integers, blobs in self._aggregates(self._id_ranges(), *joined):
            codes.append(bulk.to_integers(integers))
            chances.append(bulk.to_rows(blobs, count).T.copy())
        self.fids = np.concatenate(codes)
        del codes
        states = self.fids.astype(np.uint8)
        self.fids >>= 3
        if abs(self.fids).max(initial=0) < 2**31:
            self.fids = self.fids.astype(np.int32)
        captioned, unfamiliar = states & _CAPTIONED > 0, states & _UNFAMILIAR > 0
        return Answers(chances, captioned, unfamiliar, np.flatnonzero(states & _REVIEWED).tolist())

    def blocks(self, name: str) -> Iterator[list[Any]]:
        """Yield a field's stored values, `BLOCK` at a time. The file is free between blocks."""
        return (self._values(name, fids) for fids in self._fid_blocks())

    def lines(self, name: str) -> Iterator[str]:
        """Yield a field's text, with a line for each feature."""
        for fids, text in self._joined(bulk.joined_lines(quoted(name))):
            yield text if text.count("\n") < len(fids) else as_lines(self._values(name, fids))

    def byte_rows(self, name: str, size: int) -> Iterator[np.ndarray]:
        """Yield a field's blobs as rows of `size` bytes."""
        blocks = self._joined(bulk.joined_bytes(quoted(name), size))
        return (bulk.to_rows(blobs, len(fids)) for fids, blobs in blocks)

    def prefetch(self, positions: Iterable[int]) -> dict[int, dict[str, Any]]:
        """Fetch whole rows that are about to be read, and return all that are at hand."""
        rows = dict(self._rows) if len(self._rows) < MAX_KEPT else {}  # Other threads may read.
        if wanted := {int(self.fids[at]): at for at in positions if at not in rows}:
            names = [*self._fields, self._geometry]
            listed, fids = ", ".join(map(quoted, names)), ", ".join(map(str, wanted))
            found = self._execute(
                f"SELECT {listed}, _rowid_ {self._from} WHERE _rowid_ IN ({fids})"
            )
            self._check_unchanged(len(found) == len(wanted))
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
        if "_places" not in vars(self):  # A few hits are no reason to read every footprint.
            blob = self.row(position)[self._geometry]
            if (bounds := _rectangles(byte_rows([blob], _RECTANGLE.itemsize))) is not None:
                return Bounds(*bounds[0].tolist()), None
        return Bounds(*self.bounds[position].tolist()), self.outlines.get(position)

    def record(self, position: int, own_fields: Iterable[str]) -> Record:
        """Return one feature. Any but `own_fields` are the user's."""
        return record_at(
            self.columns, position, own_fields, int(self.fids[position]), *self.place(position)
        )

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
        for number, blobs in enumerate(self.byte_rows(self._geometry, _RECTANGLE.itemsize)):
            if (rectangles := _rectangles(blobs)) is None:  # GDAL knows every other shape.
                table = self._store.read([])
                self._check_unchanged(np.array_equal(table.fids[: len(self)], self.fids))
                return table.bounds[: len(self)], table.outlines
            bounds[number * BLOCK : (number + 1) * BLOCK] = rectangles
        return bounds, {}

    def _fid_blocks(self) -> list[np.ndarray]:
        return [self.fids[start : start + BLOCK] for start in range(0, len(self), BLOCK)]

    def _values(self, name: str, fids: np.ndarray) -> list[Any]:
        query = f"SELECT {quoted(name)} {self._from} WHERE _rowid_ BETWEEN ? AND ? ORDER BY _rowid_"
        values = [value for (value,) in self._execute(query, (int(fids[0]), int(fids[-1])))]
        self._check_unchanged(len(values) == len(fids))
        return [*map(_to_bool, values)] if self._fields.get(name) is bool else values

    def _id_ranges(self) -> list[tuple[int, int]]:
        """Cover the features' ids, which may have long gaps, with ranges of `BLOCK`."""
        query, ranges, low = f"SELECT min(_rowid_) {self._from} WHERE _rowid_ >= ?", [], -(2**63)
        with geopackage.reading(self._store.path) as file:
            while (low := file.execute(query, low)[0][0]) is not None:
                ranges.append((low, low + BLOCK - 1))
                low += BLOCK
        return ranges

    def _joined(self, aggregate: str) -> Iterator[tuple[np.ndarray, Any]]:
        """Yield each block of the known features' ids, with an aggregate over them."""
        blocks = self._fid_blocks()
        ranges = [(int(fids[0]), int(fids[-1])) for fids in blocks]
        for fids, (count, joined) in zip(blocks, self._aggregates(ranges, aggregate)):
            self._check_unchanged(count == len(fids))
            yield fids, joined

    def _aggregates(
        self, id_ranges: Iterable[tuple[int, int]], *aggregates: str
    ) -> Iterator[tuple[Any, ...]]:
        """Yield each range's count and aggregates. SQLite takes its rows in the order of ids."""
        listed = ", ".join(["count(*)", *aggregates])
        query = f"SELECT {listed} {self._from} NOT INDEXED WHERE _rowid_ BETWEEN ? AND ?"
        return (row for (row,) in map_ahead(partial(self._execute, query), id_ranges))

    def _execute(self, query: str, values: Sequence[int] = ()) -> list[tuple[Any, ...]]:
        with geopackage.reading(self._store.path) as file:
            return file.execute(query, *values)

    def _check_unchanged(self, has_same_features: bool) -> None:
        """Raise `StoreError` if what was just read may be of other tiles. A new run reuses ids."""
        stamp = stamp_of(self._store.path)
        is_same_run = stamp == self._stamp or read_settings(self._store).date == self._date
        if not (has_same_features and is_same_run):
            raise StoreError(
                f"{self._store.path.name} has changed since it was read. Search it again."
            )
        self._stamp = stamp


def _to_bool(value: object) -> bool | None:
    return None if value is None else bool(value)


def _rectangles(raw: np.ndarray) -> np.ndarray | None:
    """Return the (count, 4) bounds of some geometries, if they are all north-up rectangles."""
    if not (raw[:, 40:53] == _RECTANGLE_WKB).all():
        return None
    rings = raw.view(_RECTANGLE)["ring"][:, 0]
    sides, diagonals = np.diff(rings, axis=1), rings[:, 2:4] - rings[:, :2]
    if not ((sides == 0).any(2).all() and diagonals.all()):
        return None
    return np.hstack([np.minimum(rings[:, 0], rings[:, 2]), np.maximum(rings[:, 0], rings[:, 2])])
