"""The tiles that a selection chose."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np

from ..geometry import Area, Polygon
from ..search.conditions import Condition
from ..shapes import Shape
from ..tags import split_tags
from ..toolkit import Toolkit
from .attributes import Attributes
from .record import Record
from .tile_layer import BATCH, TileLayer


@dataclass(frozen=True, repr=False)
class Hit:
    """One chosen tile."""

    layer: TileLayer
    position: int  # Its place in the layer.
    score: float | None = None  # From 0 to 1. A tile that was listed, not ranked, has none.
    is_match: bool = True  # False for a tile that is only among the closest.
    condition: Condition | None = field(default=None, compare=False)  # What it was ranked by.

    @property
    def why(self) -> str:
        """What gave the tile its score, such as 'houses 92%, caption says "church"'."""
        condition = self.condition
        return condition.explain(self.layer.index, self.position).text if condition else ""

    @property
    def record(self) -> Record:
        """The tile's footprint and all its fields, as they now stand."""
        return self.layer.record(self.position)

    @property
    def fid(self) -> int:
        """The id of the tile's feature, by which QGIS and GDAL know it."""
        return int(self.layer.fids[self.position])

    @property
    def tile_id(self) -> str | None:
        """The tile's id. One that the user drew has none."""
        tile_id: str | None = self.layer.columns["tile_id"][self.position]
        return tile_id

    @property
    def caption(self) -> str | None:
        """The tile's caption. A rejected or failed tile has none."""
        caption: str | None = self.layer.columns["caption"][self.position]
        return caption

    @property
    def tags(self) -> list[str]:
        """The things that the tile shows, the main one first. Some models give none."""
        return split_tags(self.layer.columns["tags"][self.position]) if self.layer.tag_set else []

    @property
    def tag_chances(self) -> dict[str, float]:
        """The chance of each of the model's tags, by name, as any verdict has left it."""
        return self.layer.chances.of_tile(self.position)

    @property
    def tag_labels(self) -> list[str]:
        """The tags as people read them: see `TagSet.labels`."""
        return self.layer.tag_set.labels(self.tags, self.tag_chances)

    def __repr__(self) -> str:
        return f"Hit(tile_id={self.tile_id!r}, score={self.score}, caption={self.caption!r})"


class Expected(NamedTuple):
    """What the tags' chances add up to. As text, it is the sentence that the front ends show."""

    right: float  # How many of the tiles found satisfy the query.
    missed: float  # How many of the others do.

    def __str__(self) -> str:
        missed = f"{self.missed:,.0f} probably missed."
        if not self.right:
            return f"About {missed}"
        return f"About {self.right:,.0f} expected to be right, and {missed}"


@dataclass(frozen=True, eq=False, repr=False)
class Hits(Sequence[Hit]):
    """A sequence of hits, best first. They stay as arrays until read: there may be a million."""

    toolkit: Toolkit
    layers: Sequence[TileLayer] = ()  # All that were searched.
    layer_numbers: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    positions: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))
    scores: np.ndarray | None = None
    query: str = ""
    area: Area | None = None  # The selection's, and the file that it came from.
    area_file: Path | None = None
    notices: Sequence[str] = ()  # What the search could not do.
    suggestion: str = ""  # The query with its typos corrected, if it seems to have any.
    matched: np.ndarray | None = None  # Beside `scores`: see `Hit.is_match`.
    conditions: Sequence[Condition] = ()  # For each layer, if the tiles were ranked.
    understood: str = ""  # How the query was read.
    expected: Expected | None = None  # Only where every score is a calibrated chance.
    with_closest: Hits | None = None  # The same, and then the best of the rest, if those may help.

    def __len__(self) -> int:
        return len(self.positions)

    @overload
    def __getitem__(self, rank: int) -> Hit: ...

    @overload
    def __getitem__(self, rank: slice) -> Hits: ...

    def __getitem__(self, rank: int | slice) -> Hit | Hits:
        if isinstance(rank, slice):
            return self.take(np.arange(*rank.indices(len(self))))
        number, position = self.layer_numbers[rank], int(self.positions[rank])
        if self.scores is None:
            return Hit(self.layers[number], position)
        is_match = self.matched is None or bool(self.matched[rank])
        condition = self.conditions[number] if self.conditions else None
        return Hit(self.layers[number], position, _rounded(self.scores[rank]), is_match, condition)

    def __iter__(self) -> Iterator[Hit]:
        for start in range(0, len(self), BATCH):
            batch = self[start : start + BATCH]
            for layer, own in batch.by_layer().items():
                layer.prefetch(own.positions.tolist())
            yield from (batch[rank] for rank in range(len(batch)))

    def __repr__(self) -> str:
        return f"<Hits: {len(self):,} of {self.total:,} tiles>"

    @property
    def total(self) -> int:
        """The number of tiles in the layers that were searched."""
        return sum(map(len, self.layers))

    @property
    def closest(self) -> Hits:
        """The best of the tiles that are no matches. They are not among these hits."""
        return self.with_closest[len(self) :] if self.with_closest else self[:0]

    @property
    def account(self) -> list[str]:
        """Sentences on how the query was understood, and on how far to trust the result."""
        lines = [f"Understood as: {self.understood}."] if self.understood else []
        if self.matched is not None and (others := len(self) - int(self.matched.sum())):
            lines.append(f"{others:,} of these {len(self):,} are only the closest, and no matches.")
        return [*lines, str(self.expected)] if self.expected else lines

    @property
    def closest_heading(self) -> str:
        """What to say above `closest`."""
        if self:
            return "No other tile is known to show this. The closest:"
        return "No tile is known to show this. The closest:"

    @property
    def crs(self) -> str | None:
        """The CRS of `__geo_interface__` as WKT: the first layer's, or None if it has none."""
        return (self.layers[0].crs_wkt or None) if self.layers else None

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        """The hits as a GeoJSON FeatureCollection in `crs`, with the fields of an export."""
        attributes = {
            layer: Attributes(layer, scored=self.scores is not None) for layer in self.layers
        }
        features = []
        for hit in self:
            footprint, values = attributes[hit.layer].exported(hit.position, hit.score)
            geometry = self._geometry(footprint, hit.layer.crs_wkt)
            features.append({"type": "Feature", "geometry": geometry, "properties": values})
        return {"type": "FeatureCollection", "features": features}

    def take(self, ranks: np.ndarray) -> Hits:
        """Return the hits at some ranks, in that order."""
        return replace(
            self,
            layer_numbers=self.layer_numbers[ranks],
            positions=self.positions[ranks],
            scores=None if self.scores is None else self.scores[ranks],
            matched=None if self.matched is None else self.matched[ranks],
            expected=None,
            with_closest=None,
        )

    def where(self, flags: Iterable[object]) -> Hits:
        """Return the hits whose flag, of one for each, is true."""
        return self.take(np.flatnonzero(np.fromiter(map(bool, flags), bool, len(self))))

    def by_layer(self) -> dict[TileLayer, Hits]:
        """Split the hits by their layer. Layers with none are left out."""
        return {
            self.layers[number]: self.take(np.flatnonzero(self.layer_numbers == number))
            for number in np.unique(self.layer_numbers).tolist()
        }

    def _geometry(self, footprint: Polygon | Shape | None, crs_wkt: str) -> dict[str, Any] | None:
        if footprint is None:
            return None
        if crs_wkt and self.crs and crs_wkt != self.crs:
            shape = Shape.of(footprint)
            moved = self.toolkit.reproject(shape.points.tolist(), crs_wkt, self.crs)
            footprint = shape.with_points(np.array(moved))
        return footprint.__geo_interface__


def _rounded(score: float) -> float:
    return round(float(score), 4)
