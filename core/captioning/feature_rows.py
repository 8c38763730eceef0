"""Deals the chips of the user's features into blocks, and gathers the answers into their rows."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice

from ..geometry import Bounds
from ..imagery.stencil import Stencil
from ..layer.origins import checksums_of, feature_id
from ..layer.record import Record
from ..layer.schema import BLANK
from ..layer.store import as_outline
from ..tags import TagSet
from ..toolkit import Value
from .blocks import BlockResult, FeatureBlock, View
from .placement import Placed, Placement
from .summing import sum_chips

NOWHERE = Bounds(math.nan, math.nan, math.nan, math.nan)
BLANKS_AT_ONCE = 1000


class FeatureRows:
    """The features that a layer still lacks. Their fields never travel with the blocks."""

    def __init__(
        self, placement: Placement, done: Collection[str], columns: Mapping[str, str | None]
    ) -> None:
        """`columns` gives each field's name in the layer, or None if that has lost it."""
        self._placement, self._columns = placement, columns
        self._to_do = [one for one in placement.features if feature_id(one.number + 1) not in done]
        self._chip_count = placement.chip_count
        self._chips_left = sum(len(feature.frames) for feature in self._to_do)
        self.earlier = len(placement.features) - len(self._to_do)

    @property
    def progress(self) -> tuple[int, int]:
        """The chips that are done, and all of them."""
        return self._chip_count - self._chips_left, self._chip_count

    def blocks(self, size: int) -> Iterator[FeatureBlock]:
        """Yield their chips in order. A large feature takes several blocks."""
        views = (view for feature in self._to_do for view in views_of(feature, self._placement))
        while batch := list(islice(views, size)):
            yield FeatureBlock(self._placement.chip_px, batch)

    def rows(self, results: Iterable[BlockResult], tag_set: TagSet) -> Iterator[BlockResult]:
        """Turn the results of `blocks`, with a record for each chip, into one for each feature."""
        waiting, chips = deque(self._to_do), list[Record]()
        for result in results:
            self._chips_left -= len(result.records)
            chips += result.records
            yield from self._finished(waiting, chips, tag_set, result.read_error)
        yield from self._finished(waiting, chips, tag_set, "")

    def _finished(
        self, waiting: deque[Placed], chips: list[Record], tag_set: TagSet, read_error: str
    ) -> Iterator[BlockResult]:
        """Take from the queue each feature whose chips have all arrived."""
        rows = []
        while waiting and (count := len(waiting[0].frames)) <= len(chips):
            said = sum_chips(chips[:count], tag_set) if count else Record(NOWHERE, status=BLANK)
            del chips[:count]
            rows.append(self._row(waiting.popleft(), said))
            if len(rows) == BLANKS_AT_ONCE:
                yield BlockResult(rows, read_error=read_error)
                rows = []
        yield BlockResult(rows, read_error=read_error)

    def _row(self, feature: Placed, said: Record) -> Record:
        given, footprint = (
            self._placement.vectors.features[feature.number].values,
            feature.footprint,
        )
        values = [(name, _storable(given.get(own))) for own, name in self._columns.items()]
        sheet = None if feature.sheet is None else self._placement.sheets[feature.sheet]
        return replace(
            said,
            bounds=footprint.bounds if footprint else NOWHERE,
            outline=footprint and as_outline(footprint),
            tile_id=feature_id(feature.number + 1),
            source=sheet and sheet.source.info.name,
            resolution_m=feature.resolution_m,
            seen_share=0.0 if said.status == BLANK else said.seen_share,
            feature_wkb=feature.own_shape.wkb if feature.own_shape else None,
            checksums=checksums_of(footprint, (value for _, value in values)),
            user_fields={name: value for name, value in values if name},
        )


def views_of(feature: Placed, placement: Placement) -> Iterator[View]:
    """Yield what it takes to cut each of a feature's chips."""
    if not (feature.footprint and feature.frames):
        return
    first, *others = feature.frames
    stencil = Stencil.of(feature.footprint)
    is_whole = not others and first.is_whole and first.stencil.bounds == stencil.bounds
    area = None if is_whole else stencil.area
    if area and first.resolution_m != feature.resolution_m:
        area *= 2  # An overview counts for as much as all the other chips together.
    for frame in feature.frames:
        yield View(frame, placement.sheets_under(frame.bounds, feature.sheet), area)


def _storable(value: Value) -> Value:
    """Return a value as SQLite gives it back. It has no NaN, and text ends at a null byte."""
    if isinstance(value, float) and math.isnan(value):
        return None
    return value.partition("\0")[0] if isinstance(value, str) else value
