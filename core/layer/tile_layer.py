"""A tile layer in memory."""

from __future__ import annotations

from collections.abc import Callable

from ..geometry import Bounds, Polygon
from ..search.index import SearchIndex
from ..search.query_table import QueryTable
from .record import Record
from .reviews import Verdict
from .schema import FIELDS, UNFAMILIAR
from .settings import read_settings
from .store import Store


class TileLayer:
    """All the features of a tile layer, the settings of its run, and its search index.

    A tile's position is its place among the features, counted from zero.
    """

    def __init__(self, store: Store, find_table: Callable[[str], QueryTable | None]) -> None:
        """Read `store`. `find_table` returns the query table of an embedding space, if it can."""
        self.path = store.path
        self.settings = read_settings(store)
        self.crs_wkt = store.crs_wkt()
        self.user_fields = {
            name: kind for name, kind in store.fields().items() if name not in FIELDS
        }
        self._table = store.read([*FIELDS, *self.user_fields])
        self.fids, self.columns = self._table.fids, self._table.columns
        self.bounds = self._table.bounds
        self.index = SearchIndex(
            captions=self.columns["caption"],
            model_captions=self.columns["model_caption"],
            embeddings=self.columns["embedding"],
            unfamiliar=[theme == UNFAMILIAR for theme in self.columns["theme"]],
            table=find_table(self.settings.embedding_space),
        )

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return f"<TileLayer {self.path.name}: {len(self):,} tiles>"

    def record(self, position: int) -> Record:
        """Return one tile as it now stands."""
        return self._table.record(position)

    def footprint(self, position: int) -> Polygon:
        """Return one tile's footprint, which is quicker than reading its record."""
        return self._table.outlines.get(position) or Bounds(*self.bounds[position].tolist()).polygon

    def revise(self, position: int, verdict: Verdict) -> None:
        """Take in a verdict that has been written to the file."""
        self.columns["caption"][position] = verdict.caption
        self.columns["review"][position] = verdict.review
        self.index.set_caption(position, verdict.caption, self.columns["model_caption"][position])
