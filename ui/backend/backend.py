"""The Backend for QGIS: its data providers read, its OGR writes, and a worker runs the model."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from qgis.core import (
    QgsApplication,
    QgsFeedback,
    QgsMapLayer,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt

from ...core.addresses import redact
from ...core.captioning.blocks import Engine, LocalEngine
from ...core.captioning.captioner import Hardware, Model
from ...core.errors import Cancelled, RasterError, WorkerError
from ...core.feedback import Feedback
from ...core.geometry import Area
from ...core.imagery.source import Address, Source
from ...core.layer.pictures import Whereabouts
from ...core.layer.settings import SourceSettings
from ...core.layer.store import Store, open_table
from ...core.layer.tile_layer import TileLayer
from ...models.folder import find_query_table
from ..coordinates import area_of_file, area_of_layer, to_bounds
from ..project.layers import file_of, tile_layers
from ..text import tr
from ..worker.client import WorkerCaptioner
from ..worker.environment import require_python
from . import layer_cache
from .map_store import MapStore
from .rasters import find_raster_layer, open_raster_layer
from .source import LayerSource
from .store import OgrStore
from .toolkit import QgisToolkit


class QgisBackend:
    """See `Backend`. It serves one job, which may run in another thread.

    Make it in the main thread, and call there too whatever takes a map layer, and `find_rasters`.
    """

    def __init__(self) -> None:
        self.toolkit, self.language = QgisToolkit(), QgsApplication.locale()[:2]
        shown = {layer: path for layer in tile_layers() if (path := file_of(layer))}
        self.files_in_use = set(shown.values())
        self.files_in_edit = {path for layer, path in shown.items() if layer.isEditable()}
        self._stop = QgsFeedback()

    def report_to(self, feedback: QgsFeedback, say: Callable[[str], None]) -> Feedback:
        """Return the job's `Feedback`. Cancelling also ends a slow read, and the worker."""
        feedback.canceled.connect(self._stop.cancel, Qt.ConnectionType.DirectConnection)
        if feedback.isCanceled():
            self._stop.cancel()
        return _TaskFeedback(feedback, say)

    def open_source(self, address: Address | QgsMapLayer | None, crs: str = "") -> Source:
        """Open a raster layer, or a path or URL as one."""
        if isinstance(address, (str, Path)):
            address = open_raster_layer(str(address))
        source = address if isinstance(address, LayerSource) else LayerSource(address)
        own_crs = source.info.crs_wkt
        if crs and own_crs and not self.toolkit.is_same_crs(own_crs, crs):
            source = source.warped(crs)
        source.cancel_with(self._stop)
        return source

    def open_store(self, path: Path) -> Store:
        """Return a store that works through QGIS's OGR."""
        return OgrStore(path)

    def open_layer(
        self, path: str | Path | QgsVectorLayer | MapStore, model: str | Path | None = None
    ) -> TileLayer:
        """Read a tile layer, unless it has been read already and has not changed since.

        A map layer is read as it is shown. Outside the main thread, give its `MapStore`.
        """
        if isinstance(path, (str, Path)):
            store = open_table(Path(path).resolve(), OgrStore)
        else:
            store = path if isinstance(path, MapStore) else MapStore(path)
        if model is None:
            return layer_cache.load(store)
        is_edited = isinstance(store, MapStore) and bool(store.changes)
        return TileLayer(store, lambda space: find_query_table(space, model), is_edited=is_edited)

    def read_area(self, path: str | Path | QgsVectorLayer) -> Area:
        """Read the polygons of a file, or of a layer: its selected ones, if it has any."""
        if isinstance(path, QgsVectorLayer) and path.isValid():
            return area_of_layer(path)
        return area_of_file(str(path))

    def find_rasters(
        self, sources: Sequence[SourceSettings], chosen: Address | QgsMapLayer | None = None
    ) -> Whereabouts:
        """Return the user's choice, and the project's layers that may show `sources`."""
        on_map: dict[str, list[Source]] = {source.name: [] for source in sources}
        for source in sources:
            for layer in _layers_like(source):
                with suppress(RasterError):
                    on_map[source.name].append(self.open_source(layer))
        is_layer = isinstance(chosen, QgsMapLayer)
        return Whereabouts(self.open_source(chosen) if is_layer else chosen, on_map)

    def start_captioner(self, model: Model, hardware: Hardware) -> WorkerCaptioner:
        """Load the model in a new worker process."""
        return WorkerCaptioner(require_python(), model, hardware, self._stop)

    @contextmanager
    def start_engine(self, model: Model, hardware: Hardware) -> Iterator[Engine]:
        """Load the model in a new worker process, for a long run."""
        if hardware.scheduler:
            raise WorkerError(tr("QGIS cannot use a cluster. Run this outside QGIS."))
        with self.start_captioner(model, hardware) as captioner:
            yield LocalEngine(captioner)


def _layers_like(source: SourceSettings) -> list[QgsRasterLayer]:
    """List the layer of that name, and then any over the same ground if pixels can tell them."""
    can_tell = source.fingerprint or source.miniature
    alike = [
        layer
        for layer in (QgsProject.instance().mapLayers().values() if can_tell else ())
        if isinstance(layer, QgsRasterLayer) and source.covers(to_bounds(layer.extent()))
    ]
    return list(dict.fromkeys(filter(None, [find_raster_layer(source), *alike])))


class _TaskFeedback:
    def __init__(self, feedback: QgsFeedback, say: Callable[[str], None]) -> None:
        self._feedback, self._say = feedback, say

    def progress(self, done: int, total: int) -> None:
        if self._feedback.isCanceled():
            raise Cancelled
        if int(percent := 100 * done / total) != int(self._feedback.progress()):
            self._feedback.setProgress(percent)

    def notice(self, text: str) -> None:
        self._say(redact(text))
