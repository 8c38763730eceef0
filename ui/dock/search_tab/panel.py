"""Type a query, and see the hits in a gallery and on the map."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from qgis.core import QgsProject, QgsVectorLayer
from qgis.gui import QgsFilterLineEdit, QgsMapCanvas
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import QComboBox, QLabel, QSlider, QVBoxLayout, QWidget

from ....core.errors import StoreError, TileScribeError
from ....core.jobs.select import select
from ....core.layer.hits import Hit, Hits
from ....core.layer.selection import Selection
from ... import settings
from ...backend import layer_cache
from ...backend.backend import QgisBackend
from ...backend.map_store import MapStore, stores_of
from ...backend.toolkit import QgisToolkit
from ...backend.verdicts import follow_edits
from ...project.layers import selected_fids, tile_layers
from ...project.styles import follow_verdicts
from ...tasks import Tasks
from ...text import tr
from ...widgets import Note, button, delayed, narrow, row
from ..area_chooser import VISIBLE, AreaChooser
from .actions import HitActions
from .commands import ListCommands
from .gallery import Gallery
from .highlight import MAX_SHADED, Highlight
from .thumbnails import Thumbnails

TYPING_DELAY_MS = 150


class SearchPanel(QWidget):
    """The Search tab. With no query it lists the tiles selected on the map, or else all."""

    def __init__(self, canvas: QgsMapCanvas, tasks: Tasks) -> None:
        super().__init__()
        self._tasks = tasks
        self._like: list[Hit] = []
        self._unlike: list[Hit] = []
        self._frozen = False  # True while one of our own commands changes the map.
        self._watched_layer_ids: set[str] = set()
        self._wanted_tile: tuple[Path, int] | None = None  # To go to, once the hits arrive.
        self._no_hits = Hits(QgisToolkit())
        self.highlight, self._thumbnails = Highlight(canvas), Thumbnails(tasks, self)
        self.query = QgsFilterLineEdit()
        self.query.setShowSearchIcon(True)
        self.query.setPlaceholderText(tr("river, houses near trees, …"))
        self.query.setToolTip(tr('Words, "exact phrases", OR, and -words to leave out.'))
        self.layer, self.area = narrow(QComboBox()), AreaChooser(canvas)
        self.cut = QSlider(Qt.Orientation.Horizontal)
        self.cut.setRange(0, 100)
        self.cut.setValue(settings.CUT_PERCENT.get())
        self.cut.setToolTip(tr("How well a tile must match."))
        self.status, self.news, self.gallery = Note(), Note(), Gallery(self._thumbnails)
        self.hits = self._no_hits
        self.suggestion = button("", lambda: self.query.setText(self.hits.suggestion))
        self.back = button(tr("Back to words"), self._forget_examples)
        self.toolbar, self.commands = HitActions(self.gallery), ListCommands(tasks, self)
        self._timer = delayed(self, self.refresh, TYPING_DELAY_MS)
        # The layer tree is filled after the project's signals.
        self._layers_timer = delayed(self, self.list_layers)
        self._lay_out()
        self._fill_menus()
        self._connect(canvas)
        self.list_layers()

    def list_layers(self, chosen: QgsVectorLayer | None = None) -> None:
        """Offer the project's tile layers."""
        wanted, layers = chosen.id() if chosen else self.layer.currentData(), tile_layers()
        self.layer.clear()
        if len(layers) > 1:
            self.layer.addItem(tr("All tile layers"), "")
        for layer in layers:
            self.layer.addItem(layer.name(), layer.id())
            if layer.id() not in self._watched_layer_ids:
                self._watch(layer)
        self._watched_layer_ids = {layer.id() for layer in layers}
        self.layer.setCurrentIndex(max(0, self.layer.findData(wanted)))
        self._thumbnails.reset()
        layer_cache.forget_unused()
        self._forget_examples()

    def show_search(self, query: str, path: Path, fid: int) -> None:
        """Search all layers, and go to one of the hits."""
        self._wanted_tile = path, fid
        self.layer.setCurrentIndex(0)
        self.query.setText(query)
        self._forget_examples()

    def refresh(self) -> None:
        """Search in the background with the form as it stands."""
        self._timer.stop()
        self._tasks.drop("search")
        try:
            stores = self._chosen_stores()
            selection = self._selection(stores)
        except TileScribeError as error:
            self._show_problem(str(error))
            return
        backend = QgisBackend()
        task = self._tasks.replace(
            "search",
            lambda *_: select(backend, [*map(backend.open_layer, stores.values())], selection),
        )
        task.succeeded.connect(lambda hits: self._show(selection, hits))
        task.failed.connect(self._show_problem)

    def showEvent(self, event: QShowEvent) -> None:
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
        layout.addWidget(self.toolbar)
        layout.addWidget(self.news)
        self.suggestion.hide()
        self.back.hide()

    def _fill_menus(self) -> None:
        bar, commands = self.toolbar, self.commands
        on_map = {
            tr("Select these tiles on the map"): commands.select_on_map,
            tr("Add them as a layer"): commands.add_as_layer,
            tr("Dissolve them into areas"): commands.dissolve,
            tr("Area by theme"): commands.summarize,
        }
        exports = {
            tr("These tiles…"): commands.export_listed,
            tr("The tiles selected on the map…"): commands.export_selected,
            tr("All tiles…"): commands.export_all,
        }
        bar.add_group(bar.more_menu, on_map)
        bar.add_group(bar.more_menu, {tr("Teach a model from my reviews…"): commands.teach})
        bar.add_group(bar.export_menu, exports)

    def _connect(self, canvas: QgsMapCanvas) -> None:
        self.query.textChanged.connect(self._forget_examples)
        self.query.returnPressed.connect(self._enter_gallery)
        self.cut.valueChanged.connect(settings.CUT_PERCENT.set)
        for signal in (self.layer.currentIndexChanged, self.cut.valueChanged, self.area.changed):
            signal.connect(self._refresh_soon)
        self.gallery.visited.connect(self._visit)
        self.toolbar.like_wanted.connect(lambda hits: self._add_examples(self._like, hits))
        self.toolbar.unlike_wanted.connect(lambda hits: self._add_examples(self._unlike, hits))
        self.commands.changing_map.connect(self._freeze)
        for signal in (self._thumbnails.missing, self.commands.said):
            signal.connect(self.news.show_text)
        for signal in (self.toolbar.failed, self.commands.failed):
            signal.connect(self.news.show_error)
        canvas.selectionChanged.connect(self._selection_changed)
        canvas.destinationCrsChanged.connect(self._refresh_soon)
        QgsProject.instance().layersAdded.connect(self._layers_changed)
        QgsProject.instance().layersRemoved.connect(self._layers_changed)

    def _watch(self, layer: QgsVectorLayer) -> None:
        follow_verdicts(layer)
        layer.afterCommitChanges.connect(self._edits_saved)
        for signal in (
            layer.layerModified,
            layer.afterRollBack,
            layer.subsetStringChanged,
            layer.crsChanged,
        ):
            signal.connect(self._refresh_soon)

    def _edits_saved(self) -> None:
        with suppress(StoreError):  # The search will say what is wrong with the layer.
            follow_edits(self.sender())
        self._refresh_soon()

    def _chosen_stores(self) -> dict[Path, MapStore]:
        layers = [layer for layer in tile_layers() if self.layer.currentData() in ("", layer.id())]
        if not layers:
            raise StoreError(tr("Caption some imagery, or add a tile layer to the project."))
        return stores_of(layers)

    def _selection(self, addresses: Iterable[Path]) -> Selection:
        area, cut = self.area.area(), self.cut.value() / 100
        if self._like or self._unlike:
            return Selection(like=tuple(self._like), unlike=tuple(self._unlike), area=area, cut=cut)
        if query := self.query.text().strip():
            return Selection(query, area=area, cut=cut)
        fids = selected_fids(addresses)
        return Selection(fids=fids if any(fids.values()) else None, area=area)

    def _show(self, selection: Selection, hits: Hits) -> None:
        self._list(selection, hits)
        if selection.like:
            summary = tr("{count} of {total} tiles look like the examples.")
        elif selection.query:
            summary = tr("{count} of {total} tiles match.")
        else:
            summary = tr("{count} of {total} tiles. Type to search.")
        lines = [summary.format(count=f"{len(hits):,}", total=f"{hits.total:,}")]
        if hits.scores is not None and len(hits) > MAX_SHADED:
            lines.append(tr("The map shades the best {count}.").format(count=f"{MAX_SHADED:,}"))
        self.status.show_text(" ".join([*lines, *hits.notices]))
        if wanted := self._wanted_tile:
            self._wanted_tile = None
            ranks = (rank for rank, hit in enumerate(hits) if (hit.layer.path, hit.fid) == wanted)
            self.gallery.choose(next(ranks, 0))

    def _show_problem(self, text: str) -> None:
        self._list(Selection(), self._no_hits)
        self.status.show_text(text)

    def _list(self, selection: Selection, hits: Hits) -> None:
        self.hits, self.commands.selection, self.commands.layers = hits, selection, [*hits.layers]
        self._thumbnails.forget_requests()
        self.gallery.show_hits(hits)
        self.highlight.show(hits if self.isVisible() else self._no_hits)
        label = tr("Did you mean: {query}").format(query=hits.suggestion)
        self.suggestion.setText(label.replace("&", "&&")[:50])
        self.suggestion.setVisible(bool(hits.suggestion))
        self.back.setVisible(bool(self._like or self._unlike))

    def _visit(self, hit: Hit) -> None:
        # Zooming would change a search within the visible extent under the user's hands.
        self.highlight.go_to(hit, zoom=self.area.kind.currentIndex() != VISIBLE)

    def _enter_gallery(self) -> None:
        self.gallery.setFocus()
        self.gallery.choose(0)

    def _add_examples(self, examples: list[Hit], hits: list[Hit]) -> None:
        examples.extend(hits)
        self.refresh()

    def _forget_examples(self) -> None:
        self._like, self._unlike = [], []
        self._refresh_soon()

    def _freeze(self, frozen: bool) -> None:
        self._frozen = frozen

    def _selection_changed(self) -> None:
        if not (self.query.text().strip() or self._like):
            self._refresh_soon()

    def _layers_changed(self) -> None:
        if not self._frozen:
            self._layers_timer.start(0)

    def _refresh_soon(self) -> None:
        if not self._frozen:
            self._timer.start()
