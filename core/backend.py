"""The Backend protocol: all that differs between QGIS and plain Python."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from .captioning.blocks import Engine
from .captioning.captioner import Captioner, Hardware, Model
from .geometry import Area
from .imagery.source import Address, Source
from .layer.pictures import Whereabouts
from .layer.settings import SourceSettings
from .layer.store import Store
from .layer.tile_layer import TileLayer
from .toolkit import Toolkit


class Backend(Protocol):
    """Opens what a job works on. Wherever QGIS's backend takes a path, it takes a map layer too."""

    @property
    def toolkit(self) -> Toolkit:
        """The libraries that `core` borrows."""

    @property
    def files_in_use(self) -> Collection[Path]:
        """The files that the front end has open, which must not be replaced under it."""

    @property
    def files_in_edit(self) -> Collection[Path]:
        """Those that it is editing, whose features must not change under it."""

    @property
    def language(self) -> str:
        """The user's language, such as "de". It decides where a query's word means two things."""

    def open_source(self, address: Address, crs: str = "") -> Source:
        """Open a raster in its own CRS, or warped into `crs`. Raises `RasterError`."""

    def open_store(self, path: Path) -> Store:
        """Return the GeoPackage at `path`, which need not exist yet."""

    def open_layer(self, path: str | Path, model: str | Path | None = None) -> TileLayer:
        """Read a tile layer. `model` is the folder of the model that made it, if not bundled."""

    def read_area(self, path: str | Path) -> Area:
        """Read the polygons of a vector file. Raises `RasterError`."""

    def find_rasters(
        self, sources: Sequence[SourceSettings], chosen: Address | None = None
    ) -> Whereabouts:
        """Return the raster that the user chose, and those open that may be one of `sources`."""

    def start_captioner(
        self, model: Model, hardware: Hardware
    ) -> AbstractContextManager[Captioner]:
        """Load a model on this machine."""

    def start_engine(self, model: Model, hardware: Hardware) -> AbstractContextManager[Engine]:
        """Load a model for a long run, on this machine or on a cluster."""
