"""The Backend for plain Python. The model runs in this process, or on a dask cluster."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ...core.captioning.blocks import Engine, LocalEngine
from ...core.captioning.captioner import Captioner, Hardware, Model
from ...core.geometry import Area
from ...core.imagery.source import Address, Source
from ...core.layer.pictures import Whereabouts
from ...core.layer.settings import SourceSettings
from ...core.layer.store import Store, open_table
from ...core.layer.tile_layer import TileLayer
from ...core.toolkit import Toolkit
from ...models.folder import ModelFolder, find_query_table
from ...models.inference.captioner import LocalCaptioner
from .area import read_area
from .cluster import ClusterEngine
from .lazy_source import LazySource
from .store import PyogrioStore
from .toolkit import RasterioToolkit


class PythonBackend:
    """See `Backend`."""

    toolkit: Toolkit = RasterioToolkit()
    files_in_use: Collection[Path] = ()
    files_in_edit: Collection[Path] = ()

    @property
    def language(self) -> str:
        """The language of the environment, chosen as gettext does."""
        settings = map(os.environ.get, ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"))
        return next(filter(None, settings), "en")[:2]

    def open_source(self, address: Address, crs: str = "") -> Source:
        """Open a path or URL with rasterio."""
        return LazySource.open(str(address), crs) if isinstance(address, (str, Path)) else address

    def open_store(self, path: Path) -> Store:
        """Return a store that works through pyogrio."""
        return PyogrioStore(path)

    def open_layer(self, path: str | Path, model: str | Path | None = None) -> TileLayer:
        """Read a tile layer, with the query table of a bundled model or of `model`."""
        store = open_table(Path(path), PyogrioStore)
        return TileLayer(store, lambda space: find_query_table(space, model))

    def read_area(self, path: str | Path) -> Area:
        """Read the polygons in all layers of a file."""
        return read_area(Path(path), self.toolkit.reproject)

    def find_rasters(
        self, sources: Sequence[SourceSettings], chosen: Address | None = None
    ) -> Whereabouts:
        """Return only the user's choice, since nothing else is open."""
        return Whereabouts(chosen or None)

    @contextmanager
    def start_captioner(self, model: Model, hardware: Hardware) -> Iterator[Captioner]:
        """Load the model into this process."""
        yield LocalCaptioner(ModelFolder.find(model.path), hardware.runtime, hardware.device)

    @contextmanager
    def start_engine(self, model: Model, hardware: Hardware) -> Iterator[Engine]:
        """Load the model on each worker of the cluster if there is one, and otherwise here."""
        if hardware.scheduler:
            with ClusterEngine(hardware.scheduler, model, hardware) as cluster:
                yield cluster
        else:
            with self.start_captioner(model, hardware) as captioner:
                yield LocalEngine(captioner)
