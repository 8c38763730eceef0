"""Finds the rasters behind a tile layer again, and reads the ground under its tiles."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from ..addresses import short_name
from ..errors import RasterError
from ..geometry import Bounds
from ..imagery.chips import read_image
from ..imagery.image import MaskedImage
from ..imagery.rendering import Rendering
from ..imagery.source import Address, OpenSource, Source
from .settings import SourceSettings
from .tile_layer import TileLayer


class Pictures:
    """Reads a layer's imagery in the colours that the model saw. Rasters open on first use."""

    def __init__(
        self, layer: TileLayer, open_source: OpenSource, rasters: Mapping[str, Address]
    ) -> None:
        """Read from `rasters`, by name, and look for any others where they were captioned."""
        self._layer, self._open_source, self._rasters = layer, open_source, rasters
        self._opened: dict[str, tuple[Source, Rendering]] = {}

    def read(self, name: str | None, bounds: Bounds, shape: tuple[int, int]) -> MaskedImage:
        """Read ground of the raster `name`, to be shown at `shape`. Raises `RasterError`."""
        recorded = self._layer.settings.source(name)
        if recorded.name not in self._opened:
            source = self._open(recorded)
            self._opened[recorded.name] = source, Rendering.choose(source, recorded.bands)
        return read_image(*self._opened[recorded.name], bounds, shape)

    def _open(self, recorded: SourceSettings) -> Source:
        address = self._rasters.get(recorded.name) or self._locate(recorded)
        source = self._open_source(address, "")
        if not recorded.covers(source.info.bounds):  # A run over several CRSs warped it.
            source = self._open_source(address, self._layer.crs_wkt)
        if not recorded.covers(source.info.bounds):
            raise RasterError(
                f"{short_name(source.info.address)} covers other ground than the {recorded.name} "
                "that was captioned. Use that raster."
            )
        return source

    def _locate(self, recorded: SourceSettings) -> Path:
        """Find the file where it was, or else beside the layer. A URL is never fetched."""
        beside = self._layer.path.with_name(Path(recorded.name).name or "-")
        for path in (Path(recorded.address), beside):
            if path.is_file():
                return path
        raise RasterError(
            f"The imagery {recorded.name} is no longer at {recorded.address}. Put it beside "
            f"{self._layer.path.name}, add it to the QGIS project, or name it with --raster."
        )
