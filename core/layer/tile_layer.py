"""A tile layer, as the jobs read it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from ..errors import QueryError, StoreError
from ..geometry import Area, Bounds, Point, Polygon
from ..search.blocks import BLOCK
from ..search.captions import Captions
from ..search.chances import TagChances
from ..search.conditions import Condition
from ..search.embeddings import Embeddings
from ..search.index import SearchIndex
from ..search.neighbours import Neighbours
from ..search.query import Query
from ..search.query_table import QueryTable
from ..search.things import read_things
from ..search.untagged import read_untagged
from ..shapes import Shape
from ..tags import TagSet
from ..toolkit import Toolkit
from .large_table import LargeTable, is_large
from .record import Record
from .reviews import Verdict, review_of
from .schema import REJECTED, UNFAMILIAR
from .settings import RunSettings, read_settings
from .small_table import SmallTable
from .store import Store, address_of_table, missing_field
from .tagging import tagging_of, untagged_theme

BATCH = 2000  # Rows.


class TileLayer:
    """All the features of a tile layer, the settings of its run, and its search index.

    A tile's position is its place among the features, counted from zero.
    """

    def __init__(
        self,
        store: Store,
        find_table: Callable[[str], QueryTable | None],
        *,
        is_edited: bool = False,
    ) -> None:
        """Read `store`. `find_table` returns the query table of an embedding space, if it can.

        A large layer stays in its file, unless the store `is_edited` and so differs from that.
        """
        self.path, self.table = store.path, store.table
        self.address = address_of_table(store.path, store.table)
        self.settings = read_settings(store)
        self.crs_wkt = store.crs_wkt()
        self.tag_set = TagSet(self.settings.tags)
        own, stored = self.settings.fields, store.fields()
        for name, kind in own.items():
            if stored.get(name) is not kind and {stored.get(name), kind} != {int, float}:
                raise missing_field(self.path, name)
        self.user_fields = {name: kind for name, kind in stored.items() if name not in own}
        self._table = table = self._open_table(store, is_edited)
        answers = table.answers("model_theme" if self.tag_set else "theme", len(self.tag_set))
        self.fids: Sequence[int] | np.ndarray = table.fids
        self.columns = cast("dict[str, Any]", table.columns)  # Lists, or what acts as one.
        self._model_themes = self.columns["model_theme" if self.tag_set else "theme"].copy()
        obscuring = {tag.name for tag in self.tag_set.tags if tag.theme == UNFAMILIAR}
        self.chances = TagChances(self.tag_set, answers, obscuring)
        self.index = SearchIndex(
            has_caption=answers.has_caption,
            chances=self.chances,
            captions=Captions(self.columns["model_caption"], table),
            embeddings=Embeddings(self.columns["embedding"], table),
            neighbours=Neighbours(lambda: table.bounds, partial(_unit_m, self.settings)),
            table=find_table(self.settings.embedding_space),
        )
        if self.tag_set:  # An edit in the attribute table leaves the stored ones behind.
            self.columns["tags"] = self.columns["model_tags"].copy()
            self.columns["theme"] = self._model_themes.copy()
        for start in range(0, len(answers.reviewed), BATCH):
            self._take_in_verdicts(answers.reviewed[start : start + BATCH])

    def __len__(self) -> int:
        return len(self._table)

    def __repr__(self) -> str:
        return f"<TileLayer {self.path.name}: {len(self):,} tiles>"

    @property
    def bounds(self) -> np.ndarray:
        """The (tiles, 4) bounds, with NaN where a feature has no geometry."""
        return self._table.bounds

    @property
    def outlines(self) -> Mapping[int, Polygon | Shape]:
        """By position, the footprints that are not rectangles."""
        return self._table.outlines

    def prefetch(self, positions: Sequence[int]) -> None:
        """Say which tiles are about to be read, up to `BATCH`, so that they are fetched at once."""
        self._table.prefetch(positions)

    def check_placement(self) -> None:
        """Raise `StoreError` if the tiles have left their rasters, whose units then do not hold."""
        if self._has_moved:
            raise StoreError(
                f"{self.path.name} has been reprojected or moved since it was captioned. Use the "
                "layer that captioning made."
            )

    def record(self, position: int) -> Record:
        """Return one tile as it now stands."""
        return self._table.record(position, self.settings.fields)

    def footprint(self, position: int) -> Polygon | Shape:
        """Return one tile's footprint, which is quicker than reading its record."""
        bounds, outline = self._table.place(position)
        return outline or bounds.polygon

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

    @cached_property
    def _has_moved(self) -> bool:
        extents = np.array([source.extent for source in self.settings.sources])
        west, south, east, north = Bounds.around(extents)
        within = (
            ((part[:, :2] < (east, north)) & (part[:, 2:] > (west, south))).all(1).any()
            for part in np.array_split(self.bounds, 1 + len(self) // BLOCK)
        )
        return not any(within) and any(self.columns["tile_id"])

    def _open_table(self, store: Store, is_edited: bool) -> SmallTable | LargeTable:
        fields = self.settings.fields | self.user_fields
        if not (is_edited or self.settings.features) and is_large(store):
            return LargeTable(store, fields, self.settings.date)
        table = store.read([*fields])
        return SmallTable(**vars(table.with_footprints() if self.settings.features else table))

    def _take_in_verdicts(self, positions: Sequence[int]) -> None:
        """Make each `review` and `caption` agree, and have search follow them."""
        self.prefetch(positions)
        columns = [self.columns[name] for name in ("caption", "model_caption", "review")]
        for position in positions:
            caption, *others = (column[position] for column in columns)
            if review := review_of(caption, *others):
                self.revise(position, Verdict(None if review == REJECTED else caption, review))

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


def _unit_m(settings: RunSettings, bounds: Bounds) -> Point:
    return settings.source(None, bounds).unit_m


def no_such_tile(tile_id: str) -> QueryError:
    """Return the error for an id that no layer has."""
    return QueryError(f"There is no tile {tile_id}. Give a tile_id that search prints.")
