import json
from pathlib import Path

import pytest
from driving import settle, wait_until
from made import NORTH, WEST, FakeCaptioner, FakeTagger, edit, ground
from qgis.core import (
    QgsExpression,
    QgsFeedback,
    QgsLocatorContext,
    QgsProject,
    QgsRectangle,
)
from qgis.PyQt.QtCore import QCoreApplication, Qt, QTranslator
from qgis.PyQt.QtTest import QTest
from qgis.PyQt.QtWidgets import QAbstractButton, QFileDialog, QInputDialog, QMenu
from qgis.utils import iface
from tilescribe.ui.dock.area_chooser import VISIBLE
from tilescribe.ui.project.layers import show_tiles, tile_layers
from tilescribe.ui.project.styles import UNTAGGED_THEME

CAPTIONS = ["a river", "a river and a bridge", "many houses", "a forest", "a pond", "a river bank"]
NASTY = '<b>it\'s "x"</b> [% 1+1 %]'


@pytest.fixture
def tiles(imagery, caption, store):
    caption(Path(imagery.source()), captioner=FakeCaptioner(CAPTIONS))
    return show_tiles(store.path)


@pytest.fixture
def panel(tiles, dock):
    dock.tabs.setCurrentWidget(dock.search)
    settle(dock)
    return dock.search


@pytest.fixture
def find(panel, dock):
    def find(text):
        panel.query.clear()
        QTest.keyClicks(panel.query, text)
        settle(dock)
        return [hit.caption for hit in panel.hits]

    return find


def choose_from_menu(panel, label):
    actions = [action for menu in panel.findChildren(QMenu) for action in menu.actions()]
    next(action for action in actions if action.text().startswith(label)).trigger()


def correct_to(text, panel, monkeypatch):
    monkeypatch.setattr(QInputDialog, "exec", lambda dialog: dialog.setTextValue(text) or True)
    panel.toolbar.correct.trigger()


def test_typing_lists_and_shades_the_hits(panel, find):
    assert find("rivers -bridge") == ["a river", "a river bank"]
    assert panel.status.text().startswith("2 of 6 tiles match.")
    (band,) = panel.highlight.bands
    assert band.asGeometry().area() == pytest.approx(2 * 112**2)
    assert find("airport") == panel.highlight.bands == []


def test_a_typo_can_be_mended_with_a_click(panel, dock, find):
    assert find("huoses") == []
    panel.suggestion.click()
    settle(dock)
    assert (panel.query.text(), len(panel.hits)) == ("houses", 1)


def test_the_slider_moves_the_cut(imagery, caption, store, dock):
    caption(Path(imagery.source()), captioner=FakeTagger())
    show_tiles(store.path)
    dock.search.query.setText("houses")
    for percent, count in ((30, 3), (70, 2)):
        dock.search.cut.setValue(percent)
        settle(dock)
        assert len(dock.search.hits) == count


def test_search_within_the_visible_extent(panel, find):
    iface.mapCanvas().setExtent(QgsRectangle(WEST + 270, NORTH - 170, WEST + 280, NORTH - 160))
    panel.area.kind.setCurrentIndex(VISIBLE)
    assert find("river") == ["a river bank"]


def test_the_keyboard_steps_through_hits_and_the_map_follows(panel, find):
    find("river")
    QTest.keyClick(panel.query, Qt.Key.Key_Return)
    QTest.keyClick(panel.gallery, Qt.Key.Key_Right)
    centre = iface.mapCanvas().center()
    assert (centre.x(), centre.y()) == pytest.approx((WEST + 168, NORTH - 56))


def test_a_thumbnail_shows_its_own_tile(panel):
    wait_until(lambda: panel._thumbnails.get(panel.hits[4]))
    corner = panel._thumbnails.get(panel.hits[4]).pixelColor(0, 0).getRgb()[:3]
    assert corner == pytest.approx(ground(448, 672)[:, 224, 224], abs=8)


def test_reviews_are_saved_and_searchable_at_once(panel, tiles, find, monkeypatch):
    find("river")
    panel.gallery.choose(0)
    panel.toolbar.accept.trigger()
    correct_to("a quarry", panel, monkeypatch)
    panel.toolbar.reject.trigger()
    assert (find("quarry"), find("river")) == (["a quarry"], ["a river"])
    saved = [
        (tile["caption"] or None, tile["model_caption"], tile["review"])
        for tile in tiles.getFeatures()
    ]
    assert saved[1] == ("a quarry", "a river and a bridge", "corrected")
    assert (saved[0][2], saved[5]) == ("accepted", (None, "a river bank", "rejected"))


def test_verdicts_change_the_tags_on_the_map(imagery, caption, store, dock, monkeypatch):
    caption(Path(imagery.source()), captioner=FakeTagger())
    tiles, panel = show_tiles(store.path), dock.search
    dock.tabs.setCurrentWidget(panel)
    settle(dock)

    def first():
        tile = tiles.getFeature(1)
        panel.gallery.choose(0)
        return tile["tags"] or None, tile["theme"] or None

    assert "river 80%, water 80%" in panel.gallery.model().index(0).data(
        Qt.ItemDataRole.ToolTipRole
    )
    assert first() == ("river,water,trees", "water")
    correct_to("some homes", panel, monkeypatch)
    assert first() == ("houses", "residential")
    panel.toolbar.reject.trigger()
    assert first() == (None, None)
    panel.toolbar.accept.trigger()
    assert first() == ("river,water,trees", "water")


def test_an_edit_in_the_attribute_table_is_found(panel, tiles, find):
    tiles.startEditing()
    tiles.changeAttributeValue(4, tiles.fields().indexOf("caption"), "a quarry")
    tiles.commitChanges()
    assert find("quarry") == ["a quarry"]


def test_a_corrected_caption_is_inert_in_the_map_tip(panel, tiles, monkeypatch):
    panel.gallery.choose(0)
    correct_to(NASTY, panel, monkeypatch)
    context = tiles.createExpressionContext()
    context.setFeature(tiles.getFeature(1))
    tip = QgsExpression.replaceExpressionText(tiles.mapTipTemplate(), context)
    assert '&lt;b>it\'s "x"&lt;/b> [% 1+1 %]' in tip


def test_hits_can_be_selected_saved_and_dissolved(panel, tiles, find):
    find("river")
    for label in ("Select these", "Add them", "Dissolve"):
        choose_from_menu(panel, label)
    assert sorted(tiles.selectedFeatureIds()) == [1, 2, 6]
    areas, saved = QgsProject.instance().layerTreeRoot().layerOrder()[:2]
    assert [tile["rank"] for tile in saved.getFeatures()] == [1, 2, 3]
    assert sorted(area["tiles"] for area in areas.getFeatures()) == [1, 2]
    assert len(panel.hits) == 3


def test_area_by_theme_keeps_to_the_chosen_area(panel, dock):
    choose_from_menu(panel, "Area by theme")
    assert sorted(panel.news.text().splitlines()) == ["bare: 3.8 ha (50%)", "water: 3.8 ha (50%)"]
    iface.mapCanvas().setExtent(QgsRectangle(WEST + 40, NORTH - 70, WEST + 70, NORTH - 40))
    panel.area.kind.setCurrentIndex(VISIBLE)
    settle(dock)
    choose_from_menu(panel, "Area by theme")
    theme, area, *rest = panel.news.text().replace(",", "").split()
    assert (theme, rest) == ("water:", ["m²", "(100%)"])
    assert int(area) == pytest.approx(iface.mapCanvas().extent().area(), rel=0.01)


def test_with_no_query_the_gallery_lists_the_selection(panel, dock, tiles):
    tiles.selectByIds([3])
    settle(dock)
    assert [hit.caption for hit in panel.hits] == ["many houses"]


def test_more_like_this(panel, dock, find):
    find("pond")
    panel.gallery.choose(0)
    panel.toolbar.like.trigger()
    settle(dock)
    assert panel.status.text().startswith("6 of 6 tiles look like the examples")


def test_several_layers_at_once(panel, dock, find, store, tmp_path):
    (tmp_path / "copy.gpkg").write_bytes(store.path.read_bytes())
    show_tiles(tmp_path / "copy.gpkg")
    settle(dock)
    panel.layer.setCurrentIndex(0)
    assert find("pond") == ["a pond"] * 2


def test_export_of_the_matches(panel, dock, find, tmp_path, monkeypatch):
    find("pond")
    picked = str(tmp_path / "ponds"), "GeoJSON (*.geojson)"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: picked)
    choose_from_menu(panel, "These tiles")
    settle(dock)
    (feature,) = json.loads((tmp_path / "ponds.geojson").read_bytes())["features"]
    assert (feature["properties"]["caption"], feature["properties"]["score"]) == ("a pond", 1)


def test_a_tile_rejected_since_the_search_is_not_exported(panel, dock, find, tmp_path, monkeypatch):
    find("river")
    panel.gallery.choose(1)
    panel.toolbar.reject.trigger()
    monkeypatch.setattr(
        QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "a.geojson"), "")
    )
    choose_from_menu(panel, "These tiles")
    settle(dock)
    features = json.loads((tmp_path / "a.geojson").read_bytes())["features"]
    assert [tile["properties"]["caption"] for tile in features] == ["a river", "a river bank"]


def test_a_command_with_nothing_to_work_on_says_so(panel):
    choose_from_menu(panel, "The tiles selected")
    assert panel.news.text().startswith("There are no tiles to work on")
    panel.toolbar.reject.trigger()
    assert panel.news.text().startswith("No tile is chosen")


def test_the_users_fields_are_in_a_layer_of_hits(panel, dock, tiles, store, find):
    edit(store, 'ALTER TABLE tiles ADD COLUMN "plot: é & no" INTEGER DEFAULT 12345678901')
    find("pond")
    choose_from_menu(panel, "Add them")
    (feature,) = QgsProject.instance().layerTreeRoot().layerOrder()[0].getFeatures()
    assert (feature["caption"], feature["plot: é & no"]) == ("a pond", 12345678901)


@pytest.mark.slow
def test_a_hit_shows_where_the_model_looked(process, imagery, dock, tmp_path):
    tiles = show_tiles(
        Path(process("caption", INPUT=imagery, OUTPUT=str(tmp_path / "a.gpkg"))["OUTPUT"])
    )
    settle(dock)
    dock.search.gallery.choose(0)
    dock.search.toolbar.look.trigger()
    settle(dock)
    words = [dock.inspector.words.item(row).text() for row in range(dock.inspector.words.count())]
    assert words == tiles.getFeature(dock.search.gallery.hits[0].fid)["caption"].split()


def test_a_reopened_project_is_searched_with_no_worker(panel, dock, find, tmp_path, monkeypatch):
    monkeypatch.delenv("TILESCRIBE_PYTHON")
    project = QgsProject.instance()
    project.write(str(tmp_path / "town.qgz"))
    project.clear()
    settle(dock)
    assert not len(panel.hits)
    project.read(str(tmp_path / "town.qgz"))
    assert find("forest") == ["a forest"]
    assert tile_layers()[0].renderer().classAttribute() == UNTAGGED_THEME


def test_the_locator_bar_leads_to_the_tile(plugin, panel, dock):
    locator, found = plugin._locator.clone(), []
    locator.resultFetched.connect(lambda result: found.append(type(result)(result)))
    locator.prepare("river", QgsLocatorContext())
    locator.fetchResults("river", QgsLocatorContext(), QgsFeedback())
    assert [result.displayString for result in found] == [
        "a river",
        "a river and a bridge",
        "a river bank",
    ]
    locator.triggerResult(found[2])
    settle(dock)
    assert [hit.caption for hit in panel.gallery.chosen()] == ["a river bank"]


def test_the_dock_fits_a_small_screen(panel, dock):
    assert dock.minimumSizeHint().width() <= 400
    assert dock.minimumSizeHint().height() <= 400


def test_every_button_is_translatable(plugin):
    class Brackets(QTranslator):
        def isEmpty(self):
            return False

        def translate(self, context, text, *_):
            return f"[{text}]" if context == "@default" else None

    translator = Brackets()
    QCoreApplication.installTranslator(translator)
    try:
        labels = [button.text() for button in plugin.open_dock().findChildren(QAbstractButton)]
    finally:
        QCoreApplication.removeTranslator(translator)
    assert "[Caption]" in labels
    assert {label for label in labels if not label.startswith("[")} <= {"", "…", "..."}


def test_teaching_suggests_a_lasting_folder_that_is_free(panel, tiles, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr("processing.execAlgorithmDialog", lambda *call: asked.append(call))
    tiles.setName("my town")
    (tmp_path / "my_town_model").mkdir()
    choose_from_menu(panel, "Teach")
    output = str(tmp_path / "my_town_model_2")
    assert asked == [("tilescribe:train", {"INPUT": tiles, "OUTPUT": output})]
