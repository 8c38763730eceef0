"""Finds the pixels of a picture that lie within a feature's polygons."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..geometry import Bounds
from ..shapes import Shape


@dataclass(frozen=True, eq=False)
class Stencil:
    """Polygons as their edges. They may overlap or cross themselves."""

    edges: np.ndarray  # (count, 4): x and y of each start and end, with the inside on the left.

    @classmethod
    def of(cls, shape: Shape) -> Stencil:
        """Turn the outlines anticlockwise, and the holes clockwise."""
        edges = []
        for part in shape.parts:
            for number, ring in enumerate(part):
                xs, ys = (ring - ring[0]).T
                is_clockwise = xs[:-1] @ ys[1:] < xs[1:] @ ys[:-1]
                turned = ring if is_clockwise == bool(number) else ring[::-1]
                edges.append(np.hstack([turned[:-1], turned[1:]]))
        return cls(np.concatenate(edges))

    @property
    def bounds(self) -> Bounds:
        """The rectangle around the polygons."""
        return Bounds(*self.edges[:, :2].min(0).tolist(), *self.edges[:, :2].max(0).tolist())

    @property
    def area(self) -> float:
        """The square map units within. Those of a ring that crosses itself partly cancel."""
        x0, y0, x1, y1 = (self.edges - np.tile(self.edges[0, :2], 2)).T
        return abs(float(x0 @ y1 - x1 @ y0)) / 2

    def flags(self, frame: Bounds, side_px: int) -> np.ndarray:
        """Flag the (side_px, side_px) pixels of `frame` whose centres the polygons wind around."""
        xs = (self.edges[:, ::2] - frame.west) * side_px / frame.width - 0.5
        ys = (frame.north - self.edges[:, 1::2]) * side_px / frame.height - 0.5
        tops, bottoms = np.ceil(np.sort(ys)).clip(0, side_px).astype(int).T
        counts = bottoms - tops
        crossing = np.repeat(np.arange(len(counts)), counts)  # An edge for each row that it meets.
        rows = np.arange(len(crossing)) - (counts.cumsum() - counts - tops)[crossing]
        (x0, x1), (y0, y1) = xs[crossing].T, ys[crossing].T
        cols = np.ceil(x0 + (rows - y0) * (x1 - x0) / (y1 - y0)).clip(0, side_px).astype(int)
        turns = np.bincount(rows * (side_px + 1) + cols, np.sign(y1 - y0), side_px * (side_px + 1))
        return np.asarray(turns.reshape(side_px, -1).cumsum(1)[:, :-1] != 0)
