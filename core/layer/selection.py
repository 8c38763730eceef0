"""Which tiles a job is to work on."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import NamedTuple, Union

import numpy as np

from ..errors import QueryError
from ..geometry import Area
from ..search.index import CUT
from .hits import Hit


class Picture(NamedTuple):
    """An example, as a model saw it."""

    embedding_space: str
    embedding: np.ndarray  # A unit vector.


Example = Union[str, Hit, Picture]  # A tile's id, the tile, or any other picture.


@dataclass(frozen=True)
class Selection:
    """Filters that narrow the tiles down, and a query, examples or both that rank the rest.

    The default is every tile, unranked. A filter that is None is off, and an empty one lets
    nothing through.
    """

    query: str | None = None
    like: tuple[Example, ...] = ()
    unlike: tuple[Example, ...] = ()
    tile_ids: tuple[str, ...] | None = None
    fids: Mapping[Path, Collection[int]] | None = None  # Those selected on the map: by address.
    area: Area | None = None
    cut: float = CUT  # The lowest score of a match.
    top: int | None = None  # This many best tiles, whatever the cut.
    area_file: Path | None = None  # Where `area` was read from, which an export must not replace.

    def __post_init__(self) -> None:
        if self.unlike and not self.like:
            raise QueryError("There is no example to compare with. Choose one or more tiles first.")
        if self.area and not self.area.edges.size:
            raise QueryError("The area has no polygons. Choose a layer that has some.")
        if not 0 <= self.cut <= 1:
            raise QueryError(f"The cut cannot be {self.cut}. Give a score from 0 to 1.")
        if self.top is None:
            return
        if not isinstance(self.top, Integral) or self.top < 1:
            raise QueryError(f"The number of best tiles cannot be {self.top}. Give 1 or more.")
        if self.query is None and not self.like:
            raise QueryError(
                f"Nothing ranks the tiles, so there is no top {self.top}. "
                "Give a query, or leave the number out."
            )
