"""The Search tab's menu commands, which work on all the listed tiles."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from qgis.core import QgsProcessingUtils, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal
from qgis.PyQt.QtWidgets import QWidget

from ....core.errors import QueryError
from ....core.jobs.heat_map import heat_map
from ....core.jobs.select import select
from ....core.jobs.summarize import area_by_theme
from ....core.layer.hits import Hits
from ....core.layer.selection import Selection
from ....core.layer.tile_layer import TileLayer
from ....core.zones.units import ground_size
from ...backend.backend import QgisBackend
from ...project.heat_layers import remove_heat_maps, show_heat_map
from ...project.hit_layers import areas_layer, tiles_layer
from ...project.layers import add_on_top, layers_of, selected_fids
from ...tasks import Tasks
from ...text import tr
from ..caption_tab.output_chooser import unused_folder
from .exporting import start_export


class ListCommands(QObject):
    """Each command runs the listed search again, so that it follows the verdicts given since."""

    said = pyqtSignal(str)
    failed = pyqtSignal(str)
    changing_map = pyqtSignal(bool)  # While True, the map's changes must not start a new search.

    def __init__(self, tasks: Tasks, parent: QWidget) -> None:
        super().__init__(parent)
        self._tasks = tasks
        self.layers: list[TileLayer] = []
        self.selection = Selection()

    def select_on_map(self) -> None:
        """Select the listed tiles in their layers."""
        self._change_map(_select_features)

    def add_as_layer(self) -> None:
        """Add the listed tiles as a scratch layer."""
        self._add_layers(tiles_layer)

    def dissolve(self) -> None:
        """Add a scratch layer in which the listed tiles are joined where they touch."""
        self._add_layers(areas_layer)

    def show_heat(self) -> None:
        """Add a raster of the search's score over each whole layer."""
        backend, layers, selection = QgisBackend(), self.layers, self.selection
        if not layers:
            raise _nothing_to_work_on()
        files = [Path(QgsProcessingUtils.generateTempFilename("heat.tif")) for _ in layers]

        def write(*_: object) -> Hits:
            hits = select(backend, layers, selection)
            for layer, file in zip(layers, files):
                heat_map(backend, hits, layer, file)
            return hits

        task = self._tasks.replace("heat map", write)
        task.succeeded.connect(lambda hits: self._add_heat_maps(hits, files))
        task.failed.connect(self.failed)

    def summarize(self) -> None:
        """Say how much ground each theme has within the chosen area, whatever the query."""
        summaries, lines = area_by_theme(self._select(Selection(area=self.selection.area))), []
        for layer, areas_m2 in summaries.items():
            total_m2 = sum(areas_m2.values())
            lines += [layer.path.stem] if len(summaries) > 1 else []
            lines += [
                f"{theme}: {ground_size(area_m2)} ({area_m2 / total_m2:.0%})"
                for theme, area_m2 in areas_m2.items()
            ]
        self.said.emit("\n".join(lines))

    def teach(self) -> None:
        """Open the dialog of `tilescribe:train`, with a free folder as its output."""
        import processing

        layer = next((shown for tiles in self.layers for shown in layers_of(tiles.address)), None)
        output = unused_folder("model" if layer is None else f"{layer.name()} model")
        processing.execAlgorithmDialog("tilescribe:train", {"INPUT": layer, "OUTPUT": str(output)})

    def export_listed(self) -> None:
        """Export the listed tiles."""
        self._export(self.selection)

    def export_selected(self) -> None:
        """Export the tiles that are selected on the map."""
        self._export(Selection(fids=selected_fids(layer.address for layer in self.layers)))

    def export_all(self) -> None:
        """Export every tile."""
        self._export(Selection())

    def _select(self, selection: Selection) -> Hits:
        if not (self.layers and (hits := select(QgisBackend(), self.layers, selection))):
            raise _nothing_to_work_on()
        return hits

    def _add_heat_maps(self, hits: Hits, files: list[Path]) -> None:
        with self._changing():
            remove_heat_maps()
            for file, condition in zip(files, hits.conditions):
                name = tr("Heat map: {query}").format(query=hits.query or condition)
                show_heat_map(file, name, is_chance=condition.is_chance)

    def _export(self, selection: Selection) -> None:
        if task := start_export(self._select(selection), self._tasks, self.parent()):
            task.succeeded.connect(lambda summary: self.said.emit(str(summary)))
            task.failed.connect(self.failed)

    def _add_layers(self, make: Callable[[str, TileLayer, Hits], QgsVectorLayer]) -> None:
        self._change_map(
            lambda layer, hits: add_on_top(make(hits.query or layer.path.stem, layer, hits))
        )

    def _change_map(self, change: Callable[[TileLayer, Hits], None]) -> None:
        groups = self._select(self.selection).by_layer()
        with self._changing():
            for layer, hits in groups.items():
                change(layer, hits)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self.changing_map.emit(True)
        try:
            yield
        finally:
            self.changing_map.emit(False)


def _nothing_to_work_on() -> QueryError:
    return QueryError(tr("There are no tiles to work on. Search for some, or select some."))


def _select_features(tiles: TileLayer, hits: Hits) -> None:
    for layer in layers_of(tiles.address):
        layer.selectByIds([hit.fid for hit in hits])
