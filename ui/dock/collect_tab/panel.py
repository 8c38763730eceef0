"""Name a thing, and mark the offered tiles yes or no until few are left."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from qgis.core import QgsFeedback, QgsProject, QgsVectorLayer
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtGui import QHideEvent, QShowEvent
from qgis.PyQt.QtWidgets import QComboBox, QInputDialog, QVBoxLayout, QWidget

from ....core.errors import QueryError, StoreError, TileScribeError
from ....core.export.batch import Framing
from ....core.jobs import collect as job
from ....core.jobs.collect import Changes, CollectSummary
from ....core.jobs.select import select
from ....core.layer.collection import read_collections
from ....core.layer.hits import Hit, Hits
from ....core.layer.selection import Selection
from ....core.layer.tile_layer import TileLayer
from ...backend.backend import QgisBackend
from ...backend.map_store import MapStore
from ...project.hit_layers import tiles_layer
from ...project.layers import add_on_top, address_of, layers_of, tile_layers
from ...tasks import Say, Tasks
from ...text import NAME, tr
from ...widgets import Note, ask, delayed, narrow, row
from ..area_chooser import VISIBLE, AreaChooser
from ..search_tab.actions import GalleryActions
from ..search_tab.exporting import start_export
from ..search_tab.gallery import Change, Gallery
from ..search_tab.highlight import Highlight
from ..search_tab.thumbnails import Thumbnails
from .chooser import CollectionChooser
from .marking import Marking, Marks, save_in

OFFERED = 60  # More than a screen holds. Each mark brings others.
DELAY_MS = 150


class _Ranked(NamedTuple):
    layer: TileLayer
    names: list[str]  # Of all its collections.
    summary: CollectSummary | None  # None while a new one is being named.


class CollectPanel(QWidget):
    """The Collect tab. After each mark, the tiles beyond the chosen one are ranked anew."""

    def __init__(self, canvas: QgsMapCanvas, tasks: Tasks) -> None:
        super().__init__()
        self._tasks = tasks
        self.marking: Marking | None = None
        self._wanted: str | None = ""  # A name. "" is the last one worked on, and None a new one.
        self._watched_layer_ids: set[str] = set()
        self.highlight, self._thumbnails = Highlight(canvas), Thumbnails(tasks, self)
        self.chooser, self.area = CollectionChooser(), AreaChooser(canvas)
        self.view = narrow(QComboBox())
        self.view.addItems([tr("Tiles to look at"), tr("Marked yes"), tr("Marked no")])
        self.status, self.news = Note(), Note()
        self.gallery = Gallery(self._thumbnails, lambda hit: self._open().card(hit))
        self.toolbar = GalleryActions(self.gallery)
        self._timer = delayed(self, self.refresh, DELAY_MS)
        self._lay_out()
        self._fill_toolbar()
        self._connect()

    def refresh(self) -> None:
        """Read the layer as the map now shows it, and list its tiles afresh."""
        self._timer.stop()
        self._tasks.drop("collect")
        self.chooser.list_layers()
        self._watch_layers()
        if self.isVisible():
            self._rank(None)

    def start_from(self, examples: Sequence[Hit]) -> None:
        """Ask for a name, and mark `examples` yes in that collection of their layer."""
        name, _ = QInputDialog.getText(self, NAME, tr("What do these tiles show?"))
        if name and (layers := layers_of(examples[0].layer.address)):
            self._save(layers[0], name, Changes(yes=examples))

    def showEvent(self, event: QShowEvent) -> None:
        """Catch up with the project."""
        super().showEvent(event)
        self._refresh_soon()

    def hideEvent(self, event: QHideEvent) -> None:
        """Take the shading off the map."""
        super().hideEvent(event)
        self.highlight.clear()

    def _lay_out(self) -> None:
        layout = QVBoxLayout(self)
        layout.addWidget(self.chooser)
        layout.addLayout(row(self.view, self.area))
        layout.addWidget(self.status)
        layout.addWidget(self.gallery, 1)
        layout.addWidget(self.toolbar)
        layout.addWidget(self.news)

    def _fill_toolbar(self) -> None:
        bar = self.toolbar
        self.yes = bar.on_chosen(tr("Yes"), "Y", partial(self._mark, True))
        self.no = bar.on_chosen(tr("No"), "N", partial(self._mark, False))
        self.unmark = bar.on_chosen(tr("Unmark"), "U", partial(self._mark, None))
        for action in (self.yes, self.no):
            action.setIconText(action.toolTip())  # So the buttons show their keys.
        bar.addActions([self.yes, self.no, bar.undo])
        more = bar.add_menu(tr("More"))
        more.addAction(self.unmark)
        bar.add_group(more, {tr("Mark the tiles selected on the map yes"): self._mark_selected})
        commands = {
            tr("Export the finds…"): self._export,
            tr("Add the finds as a layer"): self._add_as_layer,
            tr("Apply to another layer…"): self._apply,
            tr("Delete the collection…"): self._delete,
        }
        bar.add_group(more, commands)

    def _connect(self) -> None:
        self.chooser.chosen.connect(self._choose)
        self.chooser.submitted.connect(self._submit)
        for signal in (self.view.currentIndexChanged, self.area.changed):
            signal.connect(self._refresh_soon)
        self.gallery.visited.connect(self._visit)
        self.toolbar.failed.connect(self.news.show_error)
        self._thumbnails.missing.connect(self.news.show_text)
        QgsProject.instance().layersAdded.connect(self._layers_changed)
        QgsProject.instance().layersRemoved.connect(self._layers_changed)

    def _watch_layers(self) -> None:
        for layer in tile_layers():
            if layer.id() not in self._watched_layer_ids:
                layer.subsetStringChanged.connect(self._refresh_soon)
                layer.afterCommitChanges.connect(self._refresh_soon)
        self._watched_layer_ids = {layer.id() for layer in tile_layers()}

    def _rank(self, loaded: TileLayer | None) -> None:
        """Rank in the background: the `loaded` layer after a mark, or else the chosen one."""
        try:
            store, area = loaded or MapStore(self._map_layer()), self.area.area()
        except TileScribeError as error:
            self._show_nothing(str(error))
            return
        backend, wanted = QgisBackend(), self._wanted

        def work(feedback: QgsFeedback, say: Say) -> _Ranked:
            layer = store if isinstance(store, TileLayer) else backend.open_layer(store)
            saved = {collection.name: collection for collection in read_collections(layer)}
            if wanted is None or not saved:
                return _Ranked(layer, [*saved], None)
            collection = saved.get(wanted) or [*saved.values()][-1]
            report = backend.report_to(feedback, say)
            summary = job.rank(backend, layer, collection, top=OFFERED, area=area, feedback=report)
            return _Ranked(layer, [*saved], summary)

        task = self._tasks.replace("collect", work)
        task.succeeded.connect(partial(self._show, in_place=loaded is not None))
        task.said.connect(self.news.show_text)
        task.failed.connect(self._show_nothing)

    def _show(self, ranked: _Ranked, *, in_place: bool) -> None:
        layer, names, summary = ranked
        if summary is None:
            self.chooser.show_collections(names, None, "")
            self._show_nothing(
                tr("Name a thing, and press Enter. Or select examples on the map, and see More.")
            )
            return
        self.chooser.show_collections(names, summary.name, summary.query)
        self._wanted, old = summary.name, self.marking
        if not (old and old.layer is layer and old.summary.name == summary.name):
            self.gallery.history.clear()
        last = max(self.gallery.chosen_ranks(), default=-1) if in_place else -1
        kept = self.gallery.hits[: last + 1]
        passed = {hit.position for hit in kept}
        listed = summary.offered, summary.found[::-1], summary.dismissed[::-1]
        others = [hit for hit in listed[self.view.currentIndex()] if hit.position not in passed]
        self.marking = Marking(layer, summary)
        self._thumbnails.forget_requests()
        self.gallery.show_hits([*kept, *others], len(kept))
        if not kept and self.gallery.hasFocus():
            self.gallery.choose(0)
        self.status.show_text(str(summary))
        if self.isVisible():
            self.highlight.show(replace(summary.found, scores=np.ones(len(summary.found))))

    def _show_nothing(self, text: str) -> None:
        self.gallery.show_hits([])
        self.gallery.history.clear()
        self.marking = None
        self.highlight.clear()
        self.status.show_text(text)

    def _map_layer(self) -> QgsVectorLayer:
        if (layer := self.chooser.layer) is None:
            raise StoreError(tr("Caption some imagery, or add a tile layer to the project."))
        return layer

    def _open(self) -> Marking:
        if self.marking is None:
            raise QueryError(tr("No collection is open. Name a thing, and press Enter."))
        return self.marking

    def _choose(self, name: str | None) -> None:
        self._wanted = name
        self.news.show_text("")
        self.refresh()

    def _submit(self) -> None:
        words = self.chooser.words.text().strip()
        if (layer := self.chooser.layer) is not None:
            query = words or None if self.chooser.is_new else words
            self._save(layer, self.chooser.name, Changes(query))

    def _save(self, layer: QgsVectorLayer, name: str, changes: Changes) -> None:
        """Change a collection in the background, and then open it."""
        backend, store, layer_id = QgisBackend(), MapStore(layer), layer.id()

        def show(name: str) -> None:
            self._wanted = name
            self.chooser.list_layers(QgsProject.instance().mapLayer(layer_id))
            self.chooser.words.setModified(False)
            self.news.show_text("")
            self.gallery.setFocus()
            self.refresh()

        task = self._tasks.start(
            "", lambda *_: save_in(backend, backend.open_layer(store), name, changes).name
        )
        task.succeeded.connect(show)
        task.failed.connect(self.news.show_error)

    def _mark(self, mark: bool | None, hits: Sequence[Hit]) -> None:
        earlier = self._give(dict.fromkeys(hits, mark))
        self.gallery.history.append(Change(hits, partial(self._give, earlier)))
        self.gallery.step()

    def _give(self, marks: Marks) -> Marks:
        marking = self._open()
        earlier = marking.give(marks)
        self.news.show_text("")
        self._rank(marking.layer)
        return earlier

    def _mark_selected(self) -> None:
        layer = self._map_layer()
        tiles = self.marking.layer if self.marking else QgisBackend().open_layer(layer)
        selected = Selection(fids={tiles.address: layer.selectedFeatureIds()})
        if not (hits := [*select(QgisBackend(), [tiles], selected)]):
            raise QueryError(tr("No tile is selected on the map. Select some first."))
        if self.marking:
            earlier = self._give(dict.fromkeys(hits, True))
            self.gallery.history.append(Change(hits, partial(self._give, earlier)))
        else:
            self._save(layer, self.chooser.name, Changes(self.chooser.words.text() or None, hits))

    def _finds(self) -> tuple[Hits, Framing]:
        backend, marking = QgisBackend(), self._open()
        within = select(backend, [marking.layer], Selection(area=self.area.area()))
        return job.members(backend, within, marking.summary.name)

    def _export(self) -> None:
        found, framing = self._finds()
        if task := start_export(found, self._tasks, self, framing):
            task.succeeded.connect(lambda summary: self.news.show_text(str(summary)))
            task.failed.connect(self.news.show_error)

    def _add_as_layer(self) -> None:
        found, _ = self._finds()
        add_on_top(tiles_layer(found.query, self._open().layer, found))

    def _apply(self) -> None:
        marking = self._open()
        others = [layer for layer in tile_layers() if address_of(layer) != marking.layer.address]
        if not others:
            raise StoreError(tr("The project has no other tile layer. Add one first."))
        labels = [f"{number}. {layer.name()}" for number, layer in enumerate(others, 1)]
        label, chosen = QInputDialog.getItem(self, NAME, tr("Apply it to"), labels, 0, False)
        if chosen:
            self._save(
                others[labels.index(label)], marking.summary.name, Changes(source=marking.layer)
            )

    def _delete(self) -> None:
        marking = self._open()
        question = tr("Delete {name} and all its marks? This cannot be undone.")
        if ask(self, question.format(name=marking.summary.name), tr("Delete")):
            job.delete(QgisBackend(), marking.layer, marking.summary.name)
            self.refresh()

    def _visit(self, hit: Hit) -> None:
        # Zooming would change the visible extent, and with it the list, under the user's hands.
        self.highlight.go_to(hit, zoom=self.area.kind.currentIndex() != VISIBLE)

    def _layers_changed(self) -> None:
        self._thumbnails.reset()
        self._refresh_soon()

    def _refresh_soon(self) -> None:
        self._timer.start()
