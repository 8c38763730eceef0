"""Type a query, and see the hits in a gallery and on the map."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import QgsProject, QgsVectorLayer
from qgis.gui import QgsFilterLineEdit, QgsMapCanvas
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QComboBox, QLabel, QSlider, QVBoxLayout, QWidget

from ....core.errors import TileScribeError
from ....core.search.index import TileIndex
from ....core.search.ranking import Hit, Results, Scope, more_like, search
from ... import settings
from ...project import indexes
from ...project.layers import file_of, layers_of, tile_layers
from ...tasks import Tasks
from ...text import tr
from ...widgets import Note, button, delayed, narrow, row
from ...worker.readiness import Readiness
from ..area_chooser import VISIBLE, AreaChooser
from ..inspector import Inspector
from .actions import HitActions
from .gallery import Gallery
from .highlight import MAX_SHADED, Highlight
from .thumbnails import Thumbnails

TYPING_DELAY_MS = 150


class SearchPanel(QWidget):
    """The Search tab. With no query it lists the tiles selected on the map, or else all."""

    def __init__(
        self, canvas: QgsMapCanvas, tasks: Tasks, readiness: Readiness, inspector: Inspector
    ) -> None:
        super().__init__()
        self.tasks, self.readiness, self.inspector = tasks, readiness, inspector
        self.indexes: list[TileIndex] = []
        self._examples: list[Hit] = []
        self._counter_examples: list[Hit] = []
        self._keeping = False
        self._watched: set[str] = set()
        self._pick: tuple[Path, int] | None = None
        self.highlight, self._thumbnails = Highlight(canvas), Thumbnails(tasks, self)
        self.query, self.layer, self.area = (
            QgsFilterLineEdit(),
            narrow(QComboBox()),
            AreaChooser(canvas),
        )
        self.query.setShowSearchIcon(True)
        self.query.setPlaceholderText(tr("river, houses near trees, …"))
        self.query.setToolTip(tr('Words, "exact phrases", OR, and -words to leave out.'))
        self.cut = QSlider(Qt.Orientation.Horizontal)
        self.cut.setRange(0, 100)
        self.cut.setValue(settings.CUT_PERCENT.get())
        self.cut.setToolTip(tr("How well a tile must match."))
        self.status, self.news, self.gallery = Note(), Note(), Gallery(self._thumbnails)
        self.suggestion = button("", lambda: self.query.setText(self.results.suggestion))
        self.back = button(tr("Back to words"), self._forget_examples)
        self.commands = HitActions(self)
        self._lay_out()

        self._timer = delayed(self, self.refresh, TYPING_DELAY_MS)
        self.query.textChanged.connect(self._forget_examples)
        self.query.returnPressed.connect(self._enter_gallery)
        self.cut.valueChanged.connect(settings.CUT_PERCENT.set)
        for signal in (self.layer.currentIndexChanged, self.cut.valueChanged, self.area.changed):
            signal.connect(self._refresh_soon)
        self.gallery.visited.connect(self._visit)
        self._thumbnails.missing.connect(self.news.show_text)
        canvas.selectionChanged.connect(self._selection_changed)
        canvas.destinationCrsChanged.connect(self._refresh_soon)
        # The layer tree is filled after the project's signals.
        self._layers_timer = delayed(self, self.list_layers)
        QgsProject.instance().layersAdded.connect(self._layers_changed)
        QgsProject.instance().layersRemoved.connect(self._layers_changed)
        self.list_layers()

    @property
    def results(self) -> Results:
        """What the gallery lists."""
        return self.gallery.hits.results

    def list_layers(self, chosen: QgsVectorLayer | None = None) -> None:
        """Offer the project's tile layers."""
        wanted, layers = chosen.id() if chosen else self.layer.currentData(), tile_layers()
        self.layer.clear()
        if len(layers) > 1:
            self.layer.addItem(tr("All tile layers"), "")
        for layer in layers:
            self.layer.addItem(layer.name(), layer.id())
            if layer.id() not in self._watched:
                layer.afterCommitChanges.connect(self._refresh_soon)
        self._watched = {layer.id() for layer in layers}
        self.layer.setCurrentIndex(max(0, self.layer.findData(wanted)))
        self._thumbnails.reset()
        indexes.forget_unused()
        self._forget_examples()

    def show_search(self, query: str, path: Path, fid: int) -> None:
        """Search all layers, and go to one of the hits."""
        self._pick = path, fid
        self.layer.setCurrentIndex(0)
        self.query.setText(query)
        self._forget_examples()

    def add_examples(self, hits: list[Hit]) -> None:
        """Search for tiles like these too."""
        self._examples += hits
        self.refresh()

    def add_counter_examples(self, hits: list[Hit]) -> None:
        """Steer the search by example away from these."""
        self._counter_examples += hits
        self.refresh()

    def selected_on_map(self) -> Results:
        """The tiles that are selected in the layers being searched."""
        return Results.listing(
            {it: it.tiles.rows_of(_selected(it.tiles.path)) for it in self.indexes}
        )

    @contextmanager
    def keeping_results(self) -> Iterator[None]:
        """Change the map without starting a new search."""
        self._keeping = True
        try:
            yield
        finally:
            self._keeping = False

    def refresh(self) -> None:
        """Search in the background with the form as it stands."""
        self._timer.stop()
        self.tasks.drop("search")
        layers = [it for it in tile_layers() if self.layer.currentData() in ("", it.id())]
        crs_of = {path: layer.crs() for layer in layers if (path := file_of(layer))}
        try:
            areas = {path: self.area.area(crs) for path, crs in crs_of.items()}
        except TileScribeError as error:
            self._show_problem(str(error))
            return
        if not areas:
            self._show_problem(tr("Caption some imagery, or add a tile layer to the project."))
            return
        text, cut = self.query.text().strip(), self.cut.value() / 100
        examples, counter = list(self._examples), list(self._counter_examples)
        selected = {path: _selected(path) for path in areas}

        def work(*_: object) -> tuple[Scope, Results]:
            found = {indexes.index_of(path): area for path, area in areas.items()}
            scope = Scope(list(found), {index: it for index, it in found.items() if it}, cut)
            if examples or counter:
                return scope, more_like(examples, counter, scope)
            return scope, search(text, scope) if text else _browse(scope, selected)

        task = self.tasks.replace("search", work)
        task.succeeded.connect(self._show)
        task.failed.connect(self._show_problem)

    def showEvent(self, event: Any) -> None:
        """Bring the shading back."""
        super().showEvent(event)
        self._refresh_soon()

    def _lay_out(self) -> None:
        layout = QVBoxLayout(self)
        layout.addWidget(self.query)
        choices = row(self.layer, self.area)
        choices.setAlignment(self.layer, Qt.AlignmentFlag.AlignTop)
        layout.addLayout(choices)
        layout.addLayout(row(QLabel(tr("Loose")), self.cut, QLabel(tr("Strict"))))
        for widget in (self.status, self.suggestion, self.back):
            layout.addWidget(widget)
        layout.addWidget(self.gallery, 1)
        layout.addWidget(self.commands.bar)
        layout.addWidget(self.news)
        self.suggestion.hide()
        self.back.hide()

    def _show(self, found: tuple[Scope, Results]) -> None:
        scope, results = found
        self.indexes = list(scope.indexes)
        self._list(results)
        counts = {
            "count": f"{len(results):,}",
            "total": f"{sum(len(i.tiles) for i in self.indexes):,}",
        }
        if results.scores is None:
            lines = [tr("{count} of {total} tiles. Type to search.").format(**counts)]
        elif self._examples:
            lines = [tr("{count} of {total} tiles look like the examples.").format(**counts)]
        else:
            lines = [tr("{count} of {total} tiles match.").format(**counts)]
        if results.scores is not None and len(results) > MAX_SHADED:
            lines.append(tr("The map shades the best {count}.").format(count=f"{MAX_SHADED:,}"))
        self.status.show_text(" ".join([*lines, *results.notices]))
        if self._pick:
            (path, fid), self._pick = self._pick, None
            picked = (
                n
                for n, it in enumerate(results)
                if (it.index.tiles.path, it.record.values["fid"]) == (path, fid)
            )
            self.gallery.choose(next(picked, 0))

    def _show_problem(self, text: str) -> None:
        self.indexes = []
        self._list(Results())
        self.status.show_text(text)

    def _list(self, results: Results) -> None:
        self._thumbnails.forget_requests()
        self.gallery.hits.set_results(results)
        self.highlight.show(results if self.isVisible() else Results())
        label = tr("Did you mean: {query}").format(query=results.suggestion)
        self.suggestion.setText(label.replace("&", "&&")[:50])
        self.suggestion.setVisible(bool(results.suggestion))
        self.back.setVisible(bool(self._examples or self._counter_examples))

    def _visit(self, hit: Hit) -> None:
        # Zooming would change a search within the visible extent under the user's hands.
        self.highlight.go_to(hit, zoom=self.area.kind.currentIndex() != VISIBLE)

    def _enter_gallery(self) -> None:
        self.gallery.setFocus()
        self.gallery.choose(0)

    def _forget_examples(self) -> None:
        self._examples, self._counter_examples = [], []
        self._refresh_soon()

    def _selection_changed(self) -> None:
        if not (self.query.text().strip() or self._examples):
            self._refresh_soon()

    def _layers_changed(self) -> None:
        if not self._keeping:
            self._layers_timer.start(0)

    def _refresh_soon(self) -> None:
        if not self._keeping:
            self._timer.start()


def _selected(path: Path) -> list[int]:
    return [fid for layer in layers_of(path) for fid in layer.selectedFeatureIds()]


def _browse(scope: Scope, selected: dict[Path, list[int]]) -> Results:
    listed = {}
    for index in scope.indexes:
        tiles = index.tiles
        rows = (
            tiles.rows_of(selected[tiles.path]) if any(selected.values()) else np.arange(len(tiles))
        )
        area = scope.areas.get(index)
        listed[index] = rows[area.touches(tiles.bounds[rows])] if area else rows
    return Results.listing(listed)
