"""The Collect tab and the gallery, worked from the keyboard, and `tilescribe:collect`."""

import json
import shutil
from pathlib import Path

import pytest
import tilescribe
from driving import settle, wait_until
from made import FakeTagger, column, edit
from qgis.core import QgsProcessingException, QgsVectorLayer
from qgis.PyQt.QtCore import QEvent, Qt
from qgis.PyQt.QtGui import QKeyEvent
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QApplication, QFileDialog, QInputDialog, QMenu
from tilescribe.core.layer.hits import Hit
from tilescribe.ui.dock.search_tab.cards import hit_card
from tilescribe.ui.project.layers import show_tiles


@pytest.fixture
def tiles(imagery, caption, store):
    """Six tiles. The first and the fifth show a river."""
    caption(Path(imagery.source()), captioner=FakeTagger())
    return show_tiles(store.path)


@pytest.fixture
def wait(dock):
    def wait():
        wait_until(lambda: not (dock.collect._timer.isActive() or dock.tasks.busy))
        settle(dock)

    return wait


@pytest.fixture
def panel(tiles, dock, wait):
    dock.tabs.setCurrentWidget(dock.collect)
    wait()
    return dock.collect


@pytest.fixture
def rivers(panel, wait):
    QTest.keyClicks(panel.chooser.new_name, "rivers")
    QTest.keyClick(panel.chooser.new_name, Qt.Key.Key_Return)
    wait()
    panel.gallery.choose(0)
    return panel


def undo(gallery):
    QTest.keyClick(gallery, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)


def choose_from_menu(panel, label):
    actions = [action for menu in panel.findChildren(QMenu) for action in menu.actions()]
    next(action for action in actions if action.text().startswith(label)).trigger()


def saved(path, name="rivers"):
    summary = tilescribe.collect(path, name)
    return [hit.fid for hit in summary.found], [hit.fid for hit in summary.dismissed]


def test_keys_mark_tiles_faster_than_the_ranking_follows(rivers, store, wait):
    assert [hit.fid for hit in rivers.gallery.hits[:2]] == [1, 5]
    QTest.keyClicks(rivers.gallery, "yn")
    assert saved(store.path) == ([1], [5])
    third = rivers.gallery.chosen()
    wait()
    assert rivers.status.text().startswith("rivers: 1 found, 1 marked no.")
    assert [rivers.marking.card(hit).badge for hit in rivers.gallery.hits] == ["yes", "no"] + [
        ""
    ] * 4
    assert rivers.gallery.chosen() == third == [rivers.gallery.hits[2]]
    assert len(rivers.highlight.bands) == 1


def test_undo_takes_back_each_mark_in_turn(rivers, store, wait):
    QTest.keyClicks(rivers.gallery, "y")
    QTest.keyClick(rivers.gallery, Qt.Key.Key_Left)
    QTest.keyClicks(rivers.gallery, "n")
    wait()
    assert saved(store.path) == ([], [1])
    for marks in (([1], []), ([], [])):
        undo(rivers.gallery)
        wait()
        assert (saved(store.path), rivers.gallery.chosen_ranks()) == (marks, [0])
    undo(rivers.gallery)
    assert rivers.news.text() == "There is nothing to undo."


def test_a_key_that_is_held_marks_one_tile(rivers, store):
    for repeats in (False, True, True):
        press = QEvent.Type.KeyPress, Qt.Key.Key_Y, Qt.KeyboardModifier.NoModifier
        QApplication.sendEvent(rivers.gallery, QKeyEvent(*press, "y", repeats))
    assert saved(store.path) == ([1], [])


def test_finds_are_exported_and_applied_to_another_layer(
    rivers, store, wait, tmp_path, monkeypatch
):
    other = shutil.copy(store.path, tmp_path / "other.gpkg")
    QTest.keyClicks(rivers.gallery, "y")
    output = tmp_path / "finds.geojson"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(output), ""))
    choose_from_menu(rivers, "Export the finds")
    show_tiles(Path(other))
    wait()
    assert [tile["properties"]["col"] for tile in json.loads(output.read_text())["features"]] == [0]
    monkeypatch.setattr(QInputDialog, "getItem", lambda *call: (call[3][0], True))
    choose_from_menu(rivers, "Apply")
    wait()
    assert (saved(other), rivers.chooser.layer.name()) == (([1], []), "other")


def test_examples_come_from_the_map_or_from_a_search(panel, dock, tiles, store, wait, monkeypatch):
    tiles.selectByIds([3])
    panel.chooser.new_name.setText("towers")
    choose_from_menu(panel, "Mark the tiles selected")
    wait()
    assert (saved(store.path, "towers"), panel.chooser.words.text()) == (([3], []), "")
    dock.tabs.setCurrentWidget(dock.search)
    tiles.selectByIds([4])
    wait()
    monkeypatch.setattr(QInputDialog, "getText", lambda *_: ("haze", True))
    dock.search.gallery.choose(0)
    QTest.keyClicks(dock.search.gallery, "f")
    wait()
    assert (dock.tabs.currentWidget(), panel.chooser.name) == (panel, "haze")
    assert saved(store.path, "haze") == ([4], [])


def test_undo_takes_back_verdicts_but_no_later_edit(tiles, dock, store, wait):
    dock.tabs.setCurrentWidget(dock.search)
    wait()
    gallery, fields = dock.search.gallery, ("caption", "review", "tags", "theme")
    before = [column(store, name) for name in fields]
    gallery.choose(0)
    QTest.keyClicks(gallery, "ra")
    wait()
    assert gallery.chosen_ranks() == [2]
    assert [column(store, "review")[hit.position] for hit in gallery.hits[:2]] == [
        "rejected",
        "accepted",
    ]
    undo(gallery)
    undo(gallery)
    assert ([column(store, name) for name in fields], gallery.chosen_ranks()) == (before, [0])
    QTest.keyClicks(gallery, "a")
    edit(store, f"UPDATE tiles SET caption = 'typed since' WHERE fid = {gallery.hits[0].fid}")
    undo(gallery)
    assert "changed on disk" in dock.search.news.text()
    assert "typed since" in column(store, "caption")


def test_a_card_says_why_and_tells_a_close_tile_from_a_match(plugin, tiles, store):
    match = tilescribe.search(store.path, "river")[0]
    assert {match.why, "match 80% · confidence 50%"} <= set(hit_card(match).notes)
    close = hit_card(Hit(match.layer, 1, 0.3, is_match=False))
    assert close.badge == "only close"
    assert "30%" not in " ".join(close.lines)


def test_the_algorithm_saves_marks_and_offers_the_rest(process, tiles, store, tmp_path):
    ids = column(store, "tile_id")
    tiles.selectByIds([1])
    marks = {"NO": f"{ids[1]}, {ids[2]}\n{ids[3]}", "MARK_SELECTED": 1}
    result = process("collect", INPUT=tiles, NAME="wet", QUERY="river", TOP=1, **marks)
    assert [tile["tile_id"] for tile in result["OUTPUT"].getFeatures()] == [ids[4]]
    assert (result["FOUND"], result["LEFT"], saved(store.path, "wet")) == (1, 1, ([1], [2, 3, 4]))
    finds = process("export", INPUT=tiles, COLLECTION="wet", OUTPUT=str(tmp_path / "a.gpkg"))
    assert QgsVectorLayer(finds["OUTPUT"]).featureCount() == 1
    with pytest.raises(QgsProcessingException, match="would replace the tile layer"):
        process("collect", INPUT=tiles, NAME="wet", OUTPUT=str(store.path))
