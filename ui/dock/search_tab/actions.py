"""What can be done with the hits: review them, look closer, and hand them on."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from qgis.core import QgsFeedback, QgsVectorLayer
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QAction, QFileDialog, QInputDialog, QMenu, QToolBar, QToolButton

from ....core.errors import ModelError, QueryError, TileScribeError
from ....core.export.formats import FORMATS
from ....core.layer import reviews as review
from ....core.search.index import TileIndex
from ....core.search.ranking import Hit, Results
from ....models.folder import find_model
from ... import settings
from ...backend.toolkit import QgisToolkit, pictures_of
from ...exporting import file_filters, run_export
from ...project.hit_layers import areas_layer, tiles_layer
from ...project.layers import add_on_top, layers_of
from ...tasks import explain
from ...text import tr
from ...widgets import tooltip
from ..caption_tab.output_chooser import default_folder, file_name, unused_folder
from ..inspector import Inspection, inspect
from .reviewing import save_verdicts

if TYPE_CHECKING:
    from .panel import SearchPanel


class HitActions:
    """The buttons under the gallery, its context menu and its keys."""

    def __init__(self, panel: SearchPanel) -> None:
        self._panel = panel
        self.bar = QToolBar()
        self.bar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextOnly)
        self.accept = self._on_chosen(tr("Accept"), "A", self._accept)
        self.correct = self._on_chosen(tr("Correct…"), "C", self._correct)
        self.reject = self._on_chosen(tr("Reject"), "R", self._reject)
        self.like = self._on_chosen(tr("More like this"), "M", panel.add_examples)
        self.unlike = self._on_chosen(tr("Less like this"), "L", panel.add_counter_examples)
        self.look = self._on_chosen(tr("Where did the model look?"), "W", self._look)
        self.select = self._action(tr("Select these tiles on the map"), self._select)
        self.save = self._action(tr("Add them as a layer"), lambda: self._add_layers(tiles_layer))
        self.dissolve = self._action(
            tr("Dissolve them into areas"), lambda: self._add_layers(areas_layer)
        )
        self.summarise = self._action(tr("Area by theme"), self._summarise)
        self.teach = self._action(tr("Teach a model from my reviews…"), self._teach)
        self.export_listed = self._action(tr("These tiles…"), self._export_listed)
        self.export_selected = self._action(
            tr("The tiles selected on the map…"), self._export_selected
        )
        self.export_all = self._action(tr("All tiles…"), self._export_all)
        self.bar.addActions([self.accept, self.correct, self.reject])
        whole = [self.select, self.save, self.dissolve, self.summarise]
        self._add_menu(tr("More"), [self.like, self.unlike, self.look], whole, [self.teach])
        self._add_menu(tr("Export"), [self.export_listed, self.export_selected, self.export_all])
        self.bar.setMinimumWidth(self.bar.sizeHint().width())  # Menus cannot overflow.
        panel.gallery.doubleClicked.connect(self.correct.trigger)

    def _action(self, text: str, work: Callable[[], object]) -> QAction:
        def guarded() -> None:
            try:
                work()
            except TileScribeError as error:
                self._panel.news.show_error(explain(error))

        action = QAction(text, self._panel)
        action.triggered.connect(guarded)
        return action

    def _on_chosen(self, text: str, key: str, work: Callable[[list[Hit]], object]) -> QAction:
        def on_chosen() -> None:
            if not (hits := self._panel.gallery.chosen()):
                raise QueryError(tr("No tile is chosen. Click one in the list first."))
            work(hits)

        action = self._action(text, on_chosen)
        action.setShortcut(key)
        action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        action.setToolTip(f"{text} ({key})")
        self._panel.gallery.addAction(action)
        return action

    def _add_menu(self, text: str, *groups: list[QAction]) -> None:
        opener = QToolButton()
        opener.setText(text)
        opener.setMenu(QMenu(opener))
        opener.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        for actions in groups:
            opener.menu().addSeparator()
            opener.menu().addActions(actions)
        self.bar.addWidget(opener)

    def _accept(self, hits: list[Hit]) -> None:
        texts = ((hit.record.values["caption"], hit.record.values["model_caption"]) for hit in hits)
        self._save([(hit, review.accept(*both)) for hit, both in zip(hits, texts)])

    def _reject(self, hits: list[Hit]) -> None:
        self._save([(hit, review.reject()) for hit in hits])

    def _correct(self, hits: list[Hit]) -> None:
        values = hits[0].record.values
        dialog = QInputDialog(self._panel)
        dialog.setWindowTitle(tr("Correct the caption"))
        dialog.setLabelText(tooltip(tr("The model said: {model_caption}").format(**values)))
        dialog.setTextValue(values["caption"] or values["model_caption"] or "")
        dialog.resize(520, 0)
        if dialog.exec():
            text = dialog.textValue()
            self._save(
                [(hit, review.correct(text, hit.record.values["model_caption"])) for hit in hits]
            )

    def _save(self, verdicts: list[tuple[Hit, review.Verdict]]) -> None:
        save_verdicts(verdicts)
        gallery = self._panel.gallery
        gallery.viewport().update()
        gallery.setFocus()
        if len(verdicts) == 1:
            gallery.choose(gallery.currentIndex().row() + 1)

    def _teach(self) -> None:
        import processing

        layers = [it for index in self._panel.indexes for it in layers_of(index.tiles.path)]
        output = str(unused_folder(f"{layers[0].name()} model" if layers else "model"))
        parameters = {"INPUT": layers[0] if layers else None, "OUTPUT": output}
        processing.execAlgorithmDialog("tilescribe:train", parameters)

    def _look(self, hits: list[Hit]) -> None:
        panel, record, tiles = self._panel, hits[0].record, hits[0].index.tiles
        if (model := find_model(hits[0].index.space, *settings.model_folders())) is None:
            raise ModelError(tr("The model that made this layer is not here. Choose its folder."))
        reader, side = pictures_of(tiles), tiles.settings["chip"]

        def work(feedback: QgsFeedback, _say: object) -> Inspection:
            chip = reader.read(record.values["source"], record.bounds, (side, side))
            return inspect(chip, model, record.values["model_caption"] or "", feedback)

        def start() -> None:
            panel.inspector.show_waiting()
            task = panel.tasks.replace("inspect", work)
            task.succeeded.connect(panel.inspector.show_inspection)
            task.failed.connect(panel.inspector.note.show_error)

        panel.readiness.then(model, start)

    def _select(self) -> None:
        for index, hits in _by_layer(self._panel.results).items():
            for layer in layers_of(index.tiles.path):
                with self._panel.keeping_results():
                    layer.selectByIds([index.tiles.columns["fid"][hit.row] for hit in hits])

    def _add_layers(self, make: Callable[[str, list[Hit]], QgsVectorLayer]) -> None:
        for index, hits in _by_layer(self._panel.results).items():
            with self._panel.keeping_results():
                add_on_top(make(self._panel.query.text().strip() or index.tiles.path.stem, hits))

    def _summarise(self) -> None:
        lines = []
        for index in self._panel.indexes:
            areas = index.tiles.area_by_theme()
            lines += [index.tiles.path.stem] * (len(self._panel.indexes) > 1)
            total = sum(areas.values())
            lines += [
                f"{theme}: {m2 / 1e4:,.1f} ha ({m2 / total:.0%})" for theme, m2 in areas.items()
            ]
        self._panel.news.show_text("\n".join(lines))

    def _export_listed(self) -> None:
        self._export(self._panel.results, self._panel.query.text().strip())

    def _export_selected(self) -> None:
        self._export(self._panel.selected_on_map())

    def _export_all(self) -> None:
        self._export(Results.all_of(self._panel.indexes))

    def _export(self, results: Results, query: str = "") -> None:
        layers = np.unique(results.layers)
        if len(layers) > 1:
            raise QueryError(tr("These tiles are from several layers. Choose one layer to export."))
        _require_some(results)
        tiles, filters = results.indexes[layers[0]].tiles, file_filters()
        suggested = default_folder() / file_name(f"{tiles.path.stem} {query or 'export'}")
        name, chosen = QFileDialog.getSaveFileName(
            self._panel, tr("Export tiles"), str(suggested), ";;".join(filters)
        )
        if not name:
            return
        path, format_name = Path(name), filters.get(chosen, "html")
        confirmed = True  # The dialog asked before replacing the name that was typed.
        if path.suffix.lower() not in {it.suffix for it in FORMATS.values()}:
            path, confirmed = Path(name + FORMATS[format_name].suffix), False
        by_extension = path.suffix.lower() != FORMATS[format_name].suffix
        how: dict[str, Any] = {
            "query": query,
            "format_name": None if by_extension else format_name,
            "overwrite": confirmed,
        }
        if layers_of(path):
            raise QueryError(tr("The output is open in the project. Remove that layer first."))
        toolkit = QgisToolkit(tiles.settings["sources"])
        settings.OUTPUT_FOLDER.set(str(path.parent))
        task = self._panel.tasks.start(
            tr("Exporting tiles"),
            lambda feedback, _: run_export(tiles, results, toolkit, path, feedback, **how),
        )
        task.succeeded.connect(self._panel.news.show_text)
        task.failed.connect(self._panel.news.show_error)


def _require_some(results: Results) -> None:
    if not len(results):
        raise QueryError(tr("There are no tiles to work on. Search for some, or select some."))


def _by_layer(results: Results) -> dict[TileIndex, list[Hit]]:
    _require_some(results)
    groups: dict[TileIndex, list[Hit]] = {}
    for hit in results:
        groups.setdefault(hit.index, []).append(hit)
    return groups
