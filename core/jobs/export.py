"""Write chosen tiles as a vector file, as training data or as a report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..backend import Backend
from ..errors import QueryError, StoreError
from ..export.batch import ExportBatch
from ..export.formats import choose_format
from ..feedback import SILENT, Feedback
from ..imagery.source import Address
from ..layer.hits import Hits
from ..layer.pictures import Pictures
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
    rasters: Mapping[str, Address] | None = None,
    overwrite: bool = False,
    feedback: Feedback = SILENT,
) -> ExportSummary:
    """Write `hits` whole or not at all, in the named format or the one that `output` ends in.

    `rasters` is what `Backend.find_rasters` returned for their layer.
    """
    chosen, layer, rasters = (
        choose_format(output, format_name),
        layer_to_export(hits),
        rasters or {},
    )
    inputs: list[str | Path] = [layer.path, *(source.address for source in layer.settings.sources)]
    for raster in rasters.values():
        inputs.append(raster if isinstance(raster, (str, Path)) else raster.info.address)
    pictures = Pictures(layer, backend.open_source, rasters)
    batch = ExportBatch(layer, hits, pictures, backend.toolkit, feedback)
    destination = Destination(output, overwrite, backend.open_store, inputs, backend.files_in_use)
    with destination.replacing() as draft:
        chosen.write(batch, draft)
    return ExportSummary(output, len(hits), tuple(batch.notices))


def layer_to_export(hits: Hits) -> TileLayer:
    """Return the layer that the hits come from. Raises unless there is exactly one."""
    layers = list(hits.by_layer())
    if not layers:
        raise StoreError("There are no tiles to export. Widen the query or the selection.")
    if len(layers) > 1:
        raise QueryError("These tiles are from several layers. Choose one layer to export.")
    return layers[0]
