"""Opens the rasters of one run, which share a layer and so need one CRS."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ..addresses import short_name
from ..errors import RasterError
from ..toolkit import Toolkit
from .source import Address, OpenSource, Source

SUFFIXES = (".tif", ".tiff", ".jp2", ".jpg", ".jpeg", ".png", ".img", ".vrt", ".mbtiles")
COMMON_CRS = "EPSG:3857"  # Conformal nearly everywhere, so chips stay square and north-up.


def open_rasters(
    addresses: Sequence[Address], open_source: OpenSource, toolkit: Toolkit
) -> list[Source]:
    """Open each raster, and those in each folder. Raises `RasterError`."""
    listed = list(dict.fromkeys(found for address in addresses for found in _expand(address)))
    if not listed:
        raise RasterError("There is no raster to caption. Give one or more.")
    sources = [open_source(address, "") for address in listed]
    names = [short_name(source.info.address) for source in sources]
    ((name, count),) = Counter(names).most_common(1)
    if count > 1:
        raise RasterError(
            f"Two rasters are called {name}, so their tile ids would clash. Rename one."
        )
    systems = [source.info.crs_wkt for source in sources]
    if len(sources) > 1 and "" in systems:
        raise RasterError(
            f"{names[systems.index('')]} is not georeferenced, so it cannot share a layer with "
            "other rasters. Caption it alone."
        )
    if all(toolkit.is_same_crs(systems[0], other) for other in set(systems) - {systems[0]}):
        return sources
    return [open_source(address, COMMON_CRS) for address in listed]


def _expand(address: Address) -> Sequence[Address]:
    if not isinstance(address, (str, Path)) or not Path(address).is_dir():
        return [address]
    files = [
        str(file)
        for file in sorted(Path(address).iterdir())
        if file.suffix.lower() in SUFFIXES and not file.name.startswith(".")
    ]
    return files or [address]  # With none, the folder may be a raster, such as an ArcInfo grid.
