"""What every export format's writer is given."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..feedback import Feedback
from ..layer.hits import Hits
from ..layer.pictures import Pictures
from ..layer.tile_layer import TileLayer
from ..toolkit import Toolkit


@dataclass(frozen=True)
class ExportBatch:
    """Tiles of one layer, and the means to read their imagery and write files."""

    layer: TileLayer
    hits: Hits
    pictures: Pictures
    toolkit: Toolkit
    feedback: Feedback
    notices: list[str] = field(default_factory=list)  # Writers add the limits that they meet.
