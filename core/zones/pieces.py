"""Pieces of ground, most of them rectangles, and how much of each a region covers."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..feedback import Feedback
from ..geometry import Bounds
from ..toolkit import Region, Toolkit

FULL_SHARE = 1 - 1e-11  # A region that covers so much of a rectangle covers it all.
SLIVER_SHARE = 1e-6  # Less of a piece than this is rounding along a shared edge.


@dataclass(frozen=True, eq=False)
class Pieces:
    """Pieces in the plane of a tile layer. A piece's number is its place in the arrays."""

    toolkit: Toolkit
    positions: np.ndarray  # The tile that each belongs to.
    boxes: np.ndarray  # (pieces, 4) bounds.
    regions: np.ndarray  # A `Region` for each, or None where it fills its box.

    @classmethod
    def joined(cls, groups: Sequence[Pieces]) -> Pieces:
        """Return the pieces of one or more groups."""
        if len(groups) == 1:
            return groups[0]
        arrays = zip(*((group.positions, group.boxes, group.regions) for group in groups))
        return cls(groups[0].toolkit, *map(np.concatenate, arrays))

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The area of each, in square map units."""
        sizes: np.ndarray = (self.boxes[:, 2:] - self.boxes[:, :2]).prod(1)
        shaped = self.regions.astype(bool)
        sizes[shaped] = [region.area for region in self.regions[shaped]]
        return sizes

    @cached_property
    def bounds(self) -> Bounds:
        """The rectangle around all."""
        return Bounds.around(self.boxes)

    @cached_property
    def outline(self) -> Region:
        """The ground that any of them covers."""
        shaped = self.regions.astype(bool)
        shapes = [shape for region in self.regions[shaped] if (shape := region.shape)]
        return self.toolkit.region([*shapes, *(run.polygon for run in _runs(self.boxes[~shaped]))])

    def overlay(self, region: Region) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers of the pieces that `region` meets, and the area shared with each."""
        met, shared = [np.empty(0, dtype=int)], [np.empty(0)]
        for numbers, part in self._cut(region):
            if part and (own := self.regions[numbers[0]]):
                part = own.within(part)
            met.append(numbers)
            shared.append(np.array([part.area]) if part else self.sizes[numbers])
        numbers, sizes = np.concatenate(met), np.concatenate(shared)
        kept = sizes > SLIVER_SHARE * self.sizes[numbers]
        return numbers[kept], sizes[kept]

    def without(self, region: Region) -> Pieces:
        """Return what `region` leaves of them."""
        regions, nothing = self.regions.copy(), self.toolkit.region([])
        for numbers, part in self._cut(region):
            regions[numbers] = self._region(numbers[0]).without(part) if part else nothing
        return self._reshaped(regions)

    def disjoint(self, feedback: Feedback) -> Pieces:
        """Return what is left of each once the pieces before it have taken their ground."""
        regions = self.regions.copy()
        for number, box in enumerate(self.boxes.tolist()):
            feedback.progress(number, len(self))
            others = self._meeting(Bounds(*box))
            for other in others[others < number].tolist():
                left = regions[number] or self._region(number)
                if left.area:
                    regions[number] = left.without(self._region(other))
        return self._reshaped(regions)

    def _region(self, number: int) -> Region:
        return self.regions[number] or self.toolkit.region([Bounds(*self.boxes[number]).polygon])

    def _reshaped(self, regions: np.ndarray) -> Pieces:
        sizes = Pieces(self.toolkit, self.positions, self.boxes, regions).sizes
        kept = sizes > SLIVER_SHARE * self.sizes
        return Pieces(self.toolkit, self.positions[kept], self.boxes[kept], regions[kept])

    def _cut(self, region: Region) -> Iterator[tuple[np.ndarray, Region | None]]:
        """Yield groups of boxes that lie inside `region`, and each other box with its part of it.

        The boxes are halved again and again, so that only those on its outline cost an overlay.
        """
        groups = [(self._meeting(region.bounds), region)] if region.area else []
        while groups:
            numbers, region = groups.pop()
            if not len(numbers):
                continue
            boxes = self.boxes[numbers]
            window = Bounds(*boxes[:, :2].min(0).tolist(), *boxes[:, 2:].max(0).tolist())
            part = region.within(window)
            if part.area >= FULL_SHARE * window.width * window.height:
                yield numbers, None
            elif part.area and len(numbers) == 1:
                yield numbers, part
            elif part.area:
                order = np.argsort(boxes[:, int(window.height > window.width)], kind="stable")
                groups += [(half, part) for half in np.array_split(numbers[order], 2)]

    def _meeting(self, bounds: Bounds) -> np.ndarray:
        """Return the numbers of the boxes that overlap `bounds`."""
        leaves, leaf_boxes = self._index
        near = [leaves[leaf] for leaf in np.flatnonzero(_overlap(leaf_boxes, bounds))]
        numbers = np.concatenate([np.empty(0, dtype=int), *near])
        met: np.ndarray = numbers[_overlap(self.boxes[numbers], bounds)]
        return met

    @cached_property
    def _index(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Groups of neighbouring boxes and their bounds: an R-tree of one level."""
        across = math.ceil(len(self) ** 0.25) or 1
        leaves = [
            leaf
            for strip in np.array_split(np.argsort(self.boxes[:, 0]), across)
            for leaf in np.array_split(strip[np.argsort(self.boxes[strip, 1])], across)
            if len(leaf)
        ]
        return leaves, np.reshape([Bounds.around(self.boxes[leaf]) for leaf in leaves], (-1, 4))


def _overlap(boxes: np.ndarray, bounds: Bounds) -> np.ndarray:
    return np.asarray(((boxes[:, :2] < bounds[2:]) & (boxes[:, 2:] > bounds[:2])).all(1))


def _runs(boxes: np.ndarray) -> list[Bounds]:
    """Join the boxes that follow each other in a row."""
    if not len(boxes):
        return []
    west, south, east, north = boxes[np.lexsort((boxes[:, 0], boxes[:, 3], boxes[:, 1]))].T
    follows = (west[1:] <= east[:-1]) & (south[1:] == south[:-1]) & (north[1:] == north[:-1])
    firsts = np.flatnonzero(np.r_[True, ~follows])
    runs = np.c_[west[firsts], south[firsts], np.maximum.reduceat(east, firsts), north[firsts]]
    return [Bounds(*run) for run in runs.tolist()]
