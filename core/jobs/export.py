"""Write chosen tiles as a vector file, as training data or as a report."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..backend import Backend
from ..errors import QueryError, StoreError
from ..export.batch import ExportBatch, Framing
from ..export.formats import choose_format
from ..feedback import SILENT, Feedback
from ..layer.hits import Hits
from ..layer.pictures import Whereabouts
from ..layer.replacement import Destination
from ..layer.tile_layer import TileLayer


@dataclass(frozen=True)
class ExportSummary:
    """What an export wrote. As text, it is the sentence that the front ends show."""

    path: Path
    count: int
    notices: tuple[str, ...]  # The limits of the format that it met.

    def __str__(self) -> str:
        tiles = f"{self.count:,} tile{'s' * (self.count != 1)}"
        return " ".join([f"Exported {tiles} to {self.path}.", *self.notices])


def export(
    backend: Backend,
    hits: Hits,
    output: Path,
    *,
    format_name: str | None = None,
    framing: Framing | None = None,
    rasters: Whereabouts | None = None,
    overwrite: bool = False,
    feedback: Feedback = SILENT,
) -> ExportSummary:
    """Write `hits` whole or not at all, in the named format or the one that `output` ends in.

    `rasters` is what `Backend.find_rasters` returned for their layer. `framing` words a report.
    """
    chosen, layer = choose_format(output, format_name), layer_to_export(hits)
    if hits.scores is not None:  # A tile that was rejected since the search is no match.
        hits = hits.take(np.flatnonzero(layer.index.has_caption[hits.positions]))
    placed = hits
    if chosen.needs_ground or not layer.settings.features:  # A user's own row is worth keeping.
        placed = hits.take(np.flatnonzero(np.isfinite(layer.bounds[hits.positions]).all(1)))
    layer_to_export(placed)
    batch = ExportBatch(layer, placed, backend, rasters, feedback, framing or Framing())
    if len(placed) < len(hits):
        batch.notices.append(f"Left out {len(hits) - len(placed):,} with no geometry.")
    inputs = [*(searched.path for searched in hits.layers), *filter(None, [hits.area_file])]
    with destination_for(backend, layer, output, overwrite, rasters, inputs).replacing() as draft:
        chosen.write(batch, draft)
    return ExportSummary(output, len(placed), tuple(batch.notices))


def layer_to_export(hits: Hits) -> TileLayer:
    """Return the layer that the hits come from. Raises unless there is exactly one."""
    layers = list(hits.by_layer())
    if not layers and hits.closest:
        raise StoreError(
            "There are no tiles to export, since none matches. Widen the query, or ask for the top "
            "N to export the closest tiles, which are no matches."
        )
    if not layers:
        raise StoreError("There are no tiles to export. Widen the query or the selection.")
    if len(layers) > 1:
        raise QueryError("These tiles are from several layers. Choose one layer to export.")
    return layers[0]


def destination_for(
    backend: Backend,
    layer: TileLayer,
    output: Path,
    overwrite: bool,
    rasters: Whereabouts | None,
    other_inputs: Iterable[Path],
) -> Destination:
    """Return the destination of a file that is made from a layer, its imagery and other inputs."""
    earlier = layer.settings.before.sources if layer.settings.before else ()
    inputs: list[str | Path] = [
        layer.path,
        *other_inputs,
        *(source.address for source in (*layer.settings.sources, *earlier)),
        *(rasters.addresses if rasters else ()),
    ]
    return Destination(output, overwrite, backend.open_store, inputs, backend.files_in_use)
