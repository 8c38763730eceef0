"""What every export format's writer is given."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..backend import Backend
from ..feedback import Feedback
from ..layer.hits import Hit, Hits
from ..layer.pictures import Whereabouts
from ..layer.tile_layer import TileLayer
from ..toolkit import Toolkit
from .page import Figures

PROGRESS_STEP = 100


@dataclass(frozen=True)
class Framing:
    """What a report says of its tiles. Whatever is left empty, it words from the search."""

    title: str = ""
    question: str = ""
    answer: str = ""
    figures: Sequence[Figures] = ()  # After its own table.
    method: Mapping[str, str] = field(default_factory=dict)  # Lines for "How it was made".


@dataclass(frozen=True)
class ExportBatch:
    """Tiles of one layer, and the means to read their imagery and write files."""

    layer: TileLayer
    hits: Hits
    backend: Backend
    rasters: Whereabouts | None
    feedback: Feedback
    framing: Framing
    notices: list[str] = field(default_factory=list)  # Writers add the limits that they meet.

    @property
    def toolkit(self) -> Toolkit:
        """The backend's."""
        return self.backend.toolkit

    def with_progress(self) -> Iterator[Hit]:
        """Yield the hits, and show how many are done."""
        for done, hit in enumerate(self.hits):
            if not done % PROGRESS_STEP:
                self.feedback.progress(done, len(self.hits))
            yield hit
