"""A tile layer in memory."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..geometry import Bounds, Polygon
from ..search.chances import TagChances
from ..search.format_1 import in_their_words
from ..search.index import SearchIndex
from ..search.query import Query
from ..search.query_table import QueryTable
from ..tags import TagSet
from .record import Record
from .reviews import Verdict
from .schema import ACCEPTED, UNFAMILIAR
from .settings import read_settings
from .store import Store
from .tagging import tagging_of


class TileLayer:
    """All the features of a tile layer, the settings of its run, and its search index.

    A tile's position is its place among the features, counted from zero.
    """

    def __init__(self, store: Store, find_table: Callable[[str], QueryTable | None]) -> None:
        """Read `store`. `find_table` returns the query table of an embedding space, if it can."""
        self.path = store.path
        self.settings = read_settings(store)
        self.crs_wkt = store.crs_wkt()
        self.tag_set = TagSet(self.settings.tags)
        own = self.settings.fields
        self.user_fields = {name: kind for name, kind in store.fields().items() if name not in own}
        self._table = store.read([*own, *self.user_fields])
        self.fids, self.columns = self._table.fids, self._table.columns
        self.bounds = self._table.bounds
        themes = self.columns["model_theme" if self.tag_set else "theme"]
        unfamiliar = [theme == UNFAMILIAR for theme in themes]
        blobs = self.columns["tag_chances"] if self.tag_set else [None] * len(self)
        obscuring = {tag.name for tag in self.tag_set.tags if tag.theme == UNFAMILIAR}
        self.chances = TagChances(self.tag_set, blobs, unfamiliar, obscuring)
        self.index = SearchIndex(
            captions=self.columns["caption"],
            model_captions=self.columns["model_caption"],
            embeddings=self.columns["embedding"],
            unfamiliar=unfamiliar,
            chances=self.chances,
            table=find_table(self.settings.embedding_space),
        )
        if self.tag_set:
            self._follow_verdicts()

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return f"<TileLayer {self.path.name}: {len(self):,} tiles>"

    def record(self, position: int) -> Record:
        """Return one tile as it now stands."""
        return self._table.record(position, self.settings.fields)

    def footprint(self, position: int) -> Polygon:
        """Return one tile's footprint, which is quicker than reading its record."""
        return self._table.outlines.get(position) or Bounds(*self.bounds[position].tolist()).polygon

    def revise(self, position: int, verdict: Verdict) -> None:
        """Take in a verdict that has been written to the file."""
        self.columns["caption"][position] = verdict.caption
        self.columns["review"][position] = verdict.review
        self.index.set_caption(position, verdict.caption, self.columns["model_caption"][position])
        if self.tag_set:
            self._follow_verdict(position)

    def score(self, query: Query) -> np.ndarray:
        """Score each tile: see `SearchIndex.score`."""
        return self.index.score(in_their_words(query) if self.settings.format == 1 else query)

    def _follow_verdicts(self) -> None:
        """Derive the tags and themes, since an edit in the attribute table leaves them behind."""
        columns = self.columns
        columns["tags"], columns["theme"] = [*columns["model_tags"]], [*columns["model_theme"]]
        texts = zip(columns["caption"], columns["model_caption"], columns["review"])
        for position, (caption, model_caption, review) in enumerate(texts):
            if review == ACCEPTED or caption != model_caption:
                self._follow_verdict(position)

    def _follow_verdict(self, position: int) -> None:
        tile = self.record(position)
        tagging = tagging_of(tile, self.tag_set)
        self.columns["tags"][position] = tagging.tags
        self.columns["theme"][position] = tagging.theme
        self.chances.settle(position, tagging.chances)
