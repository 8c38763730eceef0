"""A tile layer in memory."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ..errors import QueryError, StoreError
from ..geometry import Area, Bounds, Point, Polygon
from ..search.chances import TagChances
from ..search.conditions import Condition
from ..search.index import SearchIndex
from ..search.neighbours import Neighbours
from ..search.query import Query
from ..search.query_table import QueryTable
from ..search.things import read_things
from ..search.untagged import read_untagged
from ..tags import TagSet
from ..toolkit import Toolkit
from .record import Record
from .reviews import Verdict, review_of
from .schema import REJECTED, UNFAMILIAR
from .settings import read_settings
from .store import Store, address_of_table, missing_field
from .tagging import tagging_of, untagged_theme


class TileLayer:
    """All the features of a tile layer, the settings of its run, and its search index.

    A tile's position is its place among the features, counted from zero.
    """

    def __init__(self, store: Store, find_table: Callable[[str], QueryTable | None]) -> None:
        """Read `store`. `find_table` returns the query table of an embedding space, if it can."""
        self.path, self.address = store.path, address_of_table(store.path, store.table)
        self.settings = read_settings(store)
        self.crs_wkt = store.crs_wkt()
        self.tag_set = TagSet(self.settings.tags)
        own, stored = self.settings.fields, store.fields()
        for name, kind in own.items():
            if stored.get(name) is not kind and {stored.get(name), kind} != {int, float}:
                raise missing_field(self.path, name)
        self.user_fields = {name: kind for name, kind in stored.items() if name not in own}
        self._table = store.read([*own, *self.user_fields])
        self.fids, self.columns = self._table.fids, self._table.columns
        self.bounds, self.outlines = self._table.bounds, self._table.outlines
        reviewed = self._settle_reviews()
        self._model_themes = [*self.columns["model_theme" if self.tag_set else "theme"]]
        unfamiliar = [theme == UNFAMILIAR for theme in self._model_themes]
        blobs = self.columns["tag_chances"] if self.tag_set else [None] * len(self)
        obscuring = {tag.name for tag in self.tag_set.tags if tag.theme == UNFAMILIAR}
        self.chances = TagChances(self.tag_set, blobs, unfamiliar, obscuring)
        self.index = SearchIndex(
            self.columns["model_caption"],
            self.columns["embedding"],
            self.chances,
            Neighbours(self.bounds, self._unit_m),
            find_table(self.settings.embedding_space),
        )
        if self.tag_set:  # An edit in the attribute table leaves the stored ones behind.
            self.columns["tags"] = [*self.columns["model_tags"]]
            self.columns["theme"] = [*self._model_themes]
        for position in reviewed:
            self._follow_verdict(position)

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return f"<TileLayer {self.path.name}: {len(self):,} tiles>"

    def check_placement(self) -> None:
        """Raise `StoreError` if the tiles have left their rasters, whose units then do not hold."""
        extents = np.array([source.extent for source in self.settings.sources])
        west, south, east, north = Bounds.around(extents)
        lows, highs = self.bounds[:, :2], self.bounds[:, 2:]
        within = ((lows < (east, north)) & (highs > (west, south))).all(1)
        if any(self.columns["tile_id"]) and not within.any():
            raise StoreError(
                f"{self.path.name} has been reprojected or moved since it was captioned. Use the "
                "layer that captioning made."
            )

    def record(self, position: int) -> Record:
        """Return one tile as it now stands."""
        return self._table.record(position, self.settings.fields)

    def footprint(self, position: int) -> Polygon:
        """Return one tile's footprint, which is quicker than reading its record."""
        return self._table.outlines.get(position) or Bounds(*self.bounds[position].tolist()).polygon

    def local(self, area: Area, toolkit: Toolkit) -> Area:
        """Return `area` in the layer's coordinates."""
        return area.in_crs(self.crs_wkt, toolkit.reproject)

    def revise(self, position: int, verdict: Verdict) -> None:
        """Take in a verdict that has been written to the file."""
        self.columns["caption"][position] = verdict.caption
        self.columns["review"][position] = verdict.review
        self._follow_verdict(position)

    def condition(self, query: Query) -> Condition:
        """Return what a query asks of this layer's tiles."""
        if self.tag_set:
            return query.condition(partial(read_things, self.index))
        format_1 = self.settings.format == 1
        return query.condition(partial(read_untagged, self.index, format_1=format_1))

    def _unit_m(self, position: int) -> Point:
        bounds = Bounds(*self.bounds[position].tolist())
        return self.settings.source(self.columns["source"][position], bounds).unit_m

    def _settle_reviews(self) -> list[int]:
        """Make each `review` and `caption` agree, and return the positions that have a verdict."""
        captions, reviews, reviewed = self.columns["caption"], self.columns["review"], []
        for position, texts in enumerate(zip(captions, self.columns["model_caption"], reviews)):
            if review := review_of(*texts):
                reviewed.append(position)
                reviews[position] = review
                if review == REJECTED:
                    captions[position] = None
        return reviewed

    def _follow_verdict(self, position: int) -> None:
        tile = self.record(position)
        self.index.revise(position, tile.caption, reviewed=bool(tile.review))
        if not self.tag_set:
            self.chances.settle(position, b"", reviewed=bool(tile.review))
            self.columns["theme"][position] = untagged_theme(tile, self._model_themes[position])
            return
        tagging = tagging_of(tile, self.tag_set)
        self.columns["tags"][position] = tagging.tags
        self.columns["theme"][position] = tagging.theme
        for name in tagging.change.keys() & self.user_fields:
            self.columns[name][position] = tagging.change[name]
        self.chances.settle(position, tagging.chances, reviewed=bool(tile.review))


def no_such_tile(tile_id: str) -> QueryError:
    """Return the error for an id that no layer has."""
    return QueryError(f"There is no tile {tile_id}. Give a tile_id that search prints.")
