"""Type a query, and see the hits in a gallery and on the map."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from qgis.core import QgsProject, QgsVectorLayer
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QShowEvent
from qgis.PyQt.QtWidgets import QComboBox, QLabel, QSlider, QVBoxLayout, QWidget

from ....core.errors import StoreError, TileScribeError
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
from ...worker.readiness import Readiness
from ..area_chooser import VISIBLE, AreaChooser
from .actions import HitActions
from .commands import ListCommands
from .examples import Examples
from .gallery import Gallery
from .highlight import Highlight
from .holdings import Holdings
from .outcome import Outcome, look_up
from .query_box import QueryBox
from .second_look import SecondLook
from .thumbnails import Thumbnails

TYPING_DELAY_MS = 150


class SearchPanel(QWidget):
    """The Search tab. With no query it lists the selected tiles, or else all, rarest first."""

    def __init__(self, canvas: QgsMapCanvas, tasks: Tasks, readiness: Readiness) -> None:
        super().__init__()
        self._tasks = tasks
        self._top: int | None = None  # Set when the user asks to count the closest tiles too.
        self._frozen = False  # True while one of our own commands changes the map.
        self._watched_layer_ids: set[str] = set()
        self._wanted_tile: tuple[Path, int] | None = None  # To go to, once the hits arrive.
        self._no_hits = Hits(QgisToolkit())
        self.highlight, self._thumbnails = Highlight(canvas), Thumbnails(tasks, self)
        self.query, self.examples = QueryBox(), Examples(canvas, tasks, readiness)
        self.understood, self.holdings = Note(), Holdings()
        self.layer, self.area = narrow(QComboBox()), AreaChooser(canvas)
        self.cut = QSlider(Qt.Orientation.Horizontal)
        self.cut.setRange(0, 100)
        self.cut.setValue(settings.CUT_PERCENT.get())
        self.cut.setToolTip(tr("How well a tile must match."))
        self.status, self.news, self.gallery = Note(), Note(), Gallery(self._thumbnails)
        self.hits = self._no_hits
        self.suggestion = button("", lambda: self.query.setText(self.hits.suggestion))
        self.back = button(tr("Drop the examples"), self.examples.forget)
        self.take_closest = button(tr("Count the closest too"), self._take_closest)
        self.toolbar, self.commands = HitActions(self.gallery), ListCommands(tasks, self)
        self.second_look = SecondLook(tasks, readiness, self)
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
        self.examples.forget()

    def show_search(self, query: str, path: Path, fid: int) -> None:
        """Search all layers, and go to one of the hits."""
        self._wanted_tile = path, fid
        self.layer.setCurrentIndex(0)
        self.query.setText(query)
        self.examples.forget()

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
            "search", lambda *_: look_up(backend, stores.values(), selection)
        )
        task.succeeded.connect(self._show)
        task.failed.connect(self._show_problem)

    def showEvent(self, event: QShowEvent) -> None:
        """Bring the shading back."""
        super().showEvent(event)
        self._refresh_soon()

    def _lay_out(self) -> None:
        layout = QVBoxLayout(self)
        layout.addLayout(row(self.query, self.examples))
        layout.addWidget(self.understood)
        choices = row(self.layer, self.area)
        choices.setAlignment(self.layer, Qt.AlignmentFlag.AlignTop)
        layout.addLayout(choices)
        layout.addLayout(row(QLabel(tr("Loose")), self.cut, QLabel(tr("Strict"))))
        for widget in (self.holdings, self.status, self.suggestion):
            layout.addWidget(widget)
        layout.addLayout(row(self.take_closest, self.back))
        layout.addWidget(self.gallery, 1)
        layout.addWidget(self.toolbar)
        layout.addWidget(self.news)
        for widget in (self.suggestion, self.take_closest, self.back):
            widget.hide()

    def _fill_menus(self) -> None:
        bar, commands = self.toolbar, self.commands
        on_map = {
            tr("Select these tiles on the map"): commands.select_on_map,
            tr("Add them as a layer"): commands.add_as_layer,
            tr("Dissolve them into areas"): commands.dissolve,
            tr("Show a heat map"): commands.show_heat,
            tr("Area by theme"): commands.summarize,
        }
        exports = {
            tr("These tiles…"): commands.export_listed,
            tr("The tiles selected on the map…"): commands.export_selected,
            tr("All tiles…"): commands.export_all,
        }
        bar.add_group(bar.more_menu, {tr("Confirm the best hits with siglip2"): self._confirm})
        bar.add_group(bar.more_menu, on_map)
        bar.add_group(bar.more_menu, {tr("Teach a model from my reviews…"): commands.teach})
        bar.add_group(bar.export_menu, exports)

    def _connect(self, canvas: QgsMapCanvas) -> None:
        for signal in (self.query.textChanged, self.examples.changed):
            signal.connect(self._start_afresh)
        self.holdings.chosen.connect(self.query.setText)
        self.query.returnPressed.connect(self._enter_gallery)
        self.cut.valueChanged.connect(settings.CUT_PERCENT.set)
        for signal in (self.layer.currentIndexChanged, self.cut.valueChanged, self.area.changed):
            signal.connect(self._refresh_soon)
        self.gallery.visited.connect(self._visit)
        self.toolbar.like_wanted.connect(self._more_like)
        self.toolbar.unlike_wanted.connect(lambda hits: self.examples.add(unlike=hits))
        self.toolbar.confirmation_wanted.connect(self._confirm)
        for signal in (self.commands.changing_map, self.toolbar.changing_map):
            signal.connect(self._freeze)
        self.toolbar.undone_unseen.connect(self._refresh_soon)
        self._thumbnails.missing.connect(self.news.show_text)
        self.toolbar.failed.connect(self.news.show_error)
        for part in (self.commands, self.examples, self.second_look):
            part.said.connect(self.news.show_text)
            part.failed.connect(self.news.show_error)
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
            layer.dataChanged,  # A run has written into its file.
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
        query, like, unlike = self.query.text().strip(), self.examples.like, self.examples.unlike
        if query or like or unlike:
            return Selection(query or None, like, unlike, area=area, cut=cut, top=self._top)
        fids = selected_fids(addresses)
        return Selection(fids=fids if any(fids.values()) else None, area=area)

    def _show(self, outcome: Outcome) -> None:
        self._list(outcome)
        self.status.show_text(outcome.status)
        self.examples.layers, self.query.names = outcome.hits.layers, outcome.names
        if wanted := self._wanted_tile:
            self._wanted_tile = None
            listed = enumerate(outcome.listed)
            ranks = (rank for rank, hit in listed if (hit.layer.path, hit.fid) == wanted)
            self.gallery.choose(next(ranks, 0))

    def _show_problem(self, text: str) -> None:
        self._list(Outcome(Selection(), self._no_hits, self._no_hits))
        self.status.show_text(text)

    def _list(self, outcome: Outcome) -> None:
        self.hits = hits = outcome.hits
        self.commands.selection, self.commands.layers = outcome.selection, [*hits.layers]
        self._thumbnails.forget_requests()
        self.gallery.show_hits(outcome.listed)
        self.highlight.show(hits if self.isVisible() else self._no_hits)
        self.understood.show_text(hits.account[0] if hits.understood else "")
        self.holdings.show_counts(outcome.counts)
        self.take_closest.setVisible(bool(hits.closest))
        label = tr("Did you mean: {query}").format(query=hits.suggestion)
        self.suggestion.setText(label.replace("&", "&&")[:50])
        self.suggestion.setVisible(bool(hits.suggestion))
        self.back.setVisible(bool(self.examples.like or self.examples.unlike))

    def _visit(self, hit: Hit) -> None:
        # Zooming would change a search within the visible extent under the user's hands.
        self.highlight.go_to(hit, zoom=self.area.kind.currentIndex() != VISIBLE)

    def _enter_gallery(self) -> None:
        self.gallery.setFocus()
        self.gallery.choose(0)

    def _more_like(self, hits: list[Hit]) -> None:
        if not self.examples.like:  # The words have done their work, and would narrow the search.
            self.query.clear()
        self.examples.add(hits)

    def _confirm(self, chosen: Sequence[Hit] = ()) -> None:
        self.second_look.start(self.commands.layers, self.commands.selection, chosen)

    def _take_closest(self) -> None:
        self._top = len(self.hits) + len(self.hits.closest)
        self.refresh()

    def _start_afresh(self) -> None:
        self._top = None
        self._refresh_soon()

    def _freeze(self, frozen: bool) -> None:
        self._frozen = frozen

    def _selection_changed(self) -> None:
        if not (self.query.text().strip() or self.examples.like):
            self._refresh_soon()

    def _layers_changed(self) -> None:
        if not self._frozen:
            self._layers_timer.start(0)

    def _refresh_soon(self) -> None:
        if not self._frozen:
            self._timer.start()
