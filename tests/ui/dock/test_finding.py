"""The Search tab's help in finding things: the overview, completion, pictures and heat maps."""

from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from driving import settle
from made import NORTH, WEST, FakeTagger, edit
from qgis.core import QgsFeedback, QgsLocatorContext, QgsPointXY, QgsProject, QgsRectangle
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QFileDialog
from tilescribe.core.search.query_table import QueryTable, to_int8
from tilescribe.models.folder import ModelFolder
from tilescribe.ui.backend.backend import QgisBackend
from tilescribe.ui.project.layers import refresh_tiles, show_tiles, tile_layers
from tilescribe.ui.worker.readiness import Readiness


@pytest.fixture
def panel(imagery, caption, store, dock, monkeypatch):
    """Six tiles, of which only the third, of flats, is near "dam" in meaning."""
    table = QueryTable(["dam"], *to_int8(np.array([[0.0, 1, 0]])))
    monkeypatch.setattr("tilescribe.ui.backend.layer_cache._find_table", lambda _: table)
    caption(Path(imagery.source()), captioner=FakeTagger())
    edit(store, "UPDATE tiles SET embedding = x'007f00' WHERE fid = 3")
    show_tiles(store.path)
    dock.tabs.setCurrentWidget(dock.search)
    settle(dock)
    return dock.search


def test_an_empty_box_shows_what_the_layer_holds(panel, dock):
    assert panel.holdings.things[:2] == ["trees", "water"]
    assert panel.gallery.model().hits[0].fid == 3
    panel.holdings.linkActivated.emit("1")
    settle(dock)
    assert (panel.understood.text(), len(panel.hits)) == ("Understood as: water.", 2)
    assert "About 2 expected to be right, and 1 probably missed." in panel.status.text()
    assert panel.holdings.isHidden()


def test_words_are_completed(panel):
    QTest.keyClicks(panel.query, "homes near cre")
    assert panel.query.offers.stringList()[0] == "homes near creek"
    panel.query.completer().popup().hide()


def test_the_closest_are_listed_and_count_only_on_request(panel, dock):
    panel.query.setText("dam")
    settle(dock)
    assert panel.status.text().endswith("No tile is known to show this. The closest:")
    assert (len(panel.hits), panel.gallery.model().hits[0].fid, panel.highlight.bands) == (0, 3, [])
    listed = len(panel.gallery.model().hits)
    panel.take_closest.click()
    settle(dock)
    assert len(panel.hits) == listed
    assert "only the closest" in panel.status.text()


def test_the_locator_marks_the_closest_and_lists_the_tags(plugin, panel):
    def results(text):
        locator, found = plugin._locator.clone(), []
        locator.resultFetched.connect(lambda it: found.append((it.group, it.displayString)))
        locator.prepare(text, QgsLocatorContext())
        locator.fetchResults(text, QgsLocatorContext(), QgsFeedback())
        return found

    assert results("dam")[0] == ("No tile is known to show this. The closest:", "tall buildings")
    assert results("")[0][1] == "trees (4)"


def test_a_heat_map_replaces_the_last_one(panel, dock):
    for query in ("trees", "Wasser"):
        panel.query.setText(query)
        settle(dock)
        panel.commands.show_heat()
        settle(dock)
    heat, *others = QgsProject.instance().layerTreeRoot().layerOrder()
    assert (heat.name(), len(others)) == ("Heat map: Wasser", 2)
    score, _ = heat.dataProvider().sample(QgsPointXY(WEST + 150, NORTH - 50), 1)
    assert score == pytest.approx(0.4)


@pytest.mark.parametrize("kind", ["file", "box"])
def test_a_picture_mixes_with_words(panel, dock, imagery, monkeypatch, kind):
    model = FakeTagger()
    monkeypatch.setattr(QgisBackend, "start_captioner", lambda *_: nullcontext(model))
    for module in ("backend.picture_request", "dock.search_tab.examples"):
        monkeypatch.setattr(f"tilescribe.ui.{module}.model_of", lambda _: model)
    monkeypatch.setattr(dock.readiness, "then", lambda _, action: action())
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (imagery.source(), ""))
    if kind == "file":
        panel.examples.menu().actions()[0].trigger()
    else:
        box = QgsRectangle(WEST + 10, NORTH - 60, WEST + 50, NORTH - 20)
        panel.examples.box_tool.extentChanged.emit(box)
    settle(dock)
    assert [hit.fid for hit in panel.hits] == [1, 2, 4, 5, 6]
    panel.query.setText("homes")
    settle(dock)
    assert [hit.fid for hit in panel.hits] == [2, 6]


def test_the_list_follows_a_run_into_the_open_layer(panel, dock, imagery, caption, store):
    caption(Path(imagery.source()), captioner=FakeTagger({"a brook": {"river": 0.6}}))
    refresh_tiles(store.path)
    settle(dock)
    assert {hit.caption for hit in panel.hits} == {"a brook"}


@pytest.fixture
def second_model(monkeypatch):
    """Stands in for siglip2, and sees a wood in one tile and a house in the next."""
    model = FakeTagger({"a wood": {"trees": 1.0}, "a house": {"houses": 0.8}}, name="siglip2")
    monkeypatch.setattr(QgisBackend, "start_captioner", lambda *_: nullcontext(model))
    monkeypatch.setattr(Readiness, "then", lambda _self, _model, action: action())
    monkeypatch.setattr(ModelFolder, "info", model.info)


def test_the_chosen_hits_or_the_best_are_confirmed(panel, dock, second_model):
    panel.query.setText("trees")
    settle(dock)
    panel.gallery.choose(0)
    panel.toolbar.confirm.trigger()
    settle(dock)
    assert "It upholds 1 of 1 matches." in panel.news.text()
    assert panel.gallery.model().card(0).notes[-1].startswith("siglip2")
    next(it for it in panel.toolbar.more_menu.actions() if "best hits" in it.text()).trigger()
    settle(dock)
    assert [hit.caption for hit in panel.hits] == ["a wood"] * 2


def test_processing_confirms_the_selected_tiles(panel, process, second_model):
    (layer,) = tile_layers()
    layer.selectByIds([3])
    assert process("confirm", INPUT=layer, SELECTED=True)["COUNT"] == 1
    assert layer.getFeature(3)["model_name"] == "siglip2"
