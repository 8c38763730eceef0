"""The Zones tab, and the two algorithms that do the same."""

import pytest
from driving import settle, wait_until
from made import NORTH, UTM, WEST, FakeTagger
from qgis.core import QgsFeature, QgsGeometry, QgsProject, QgsRectangle, QgsVectorLayer
from qgis.PyQt.QtWidgets import QAction, QFileDialog
from qgis.utils import iface
from tilescribe.ui.project.layers import show_tiles


@pytest.fixture
def tiles(caption, raster, store):
    caption(raster, captioner=FakeTagger())
    return show_tiles(store.path)


@pytest.fixture
def wards():
    layer = QgsVectorLayer(f"Polygon?crs={UTM}&field=name:string", "wards", "memory")
    bow_tie = [(WEST + x, NORTH - y) for x, y in [(0, 112), (224, 224), (224, 112), (0, 224)]]
    shapes = {
        "<b>North": QgsGeometry.fromRect(QgsRectangle(WEST, NORTH - 112, WEST + 224, NORTH)),
        "South": QgsGeometry.fromWkt(
            f"POLYGON(({','.join(f'{x} {y}' for x, y in [*bow_tie, bow_tie[0]])}))"
        ),
    }
    for name, shape in shapes.items():
        feature = QgsFeature(layer.fields())
        feature.setAttributes([name])
        feature.setGeometry(shape)
        layer.dataProvider().addFeature(feature)
    return QgsProject.instance().addMapLayer(layer)


@pytest.fixture
def panel(dock, tiles, wards):
    dock.zones.zones.setLayer(wards)
    dock.zones.refresh()
    wait_until(lambda: dock.zones.summary is not None)
    return dock.zones


def table(panel):
    model = panel.table.model()
    return [dict(zip(model.header, row)) for row in model.rows]


def press(panel, key):
    wait_until(panel.judging.unsure.isEnabled if key != "Z" else lambda: True)
    (action,) = (a for a in panel.judging.findChildren(QAction) if a.shortcut().toString() == key)
    action.trigger()


def test_the_table_follows_the_form_and_leads_to_a_zone(panel, wards):
    north, south, _ = table(panel)
    assert (north["Zone"], north["Water"], south["Area"]) == ("1. <b>North", "50%", "1.3 ha")
    panel.subject.setCurrentIndex(panel.subject.findData("tag:trees"))
    assert table(panel)[0]["Model's share"] == "70%"
    panel.table.selectRow(1)
    assert iface.mapCanvas().center().y() == pytest.approx(NORTH - 168)
    wards.selectByIds([1])
    panel.refresh()
    wait_until(lambda: panel.summary is not None)
    assert [row["Model's share"] for row in table(panel)] == ["70%"]


def test_a_check_is_judged_by_keys_and_can_be_undone(panel):
    panel.check_button.click()
    assert "Choose it" in panel.news.text()
    panel.subject.setCurrentIndex(panel.subject.findData("tag:trees"))
    panel.check_button.click()
    wait_until(lambda: panel.currentWidget() is panel.judging)
    for key in ("N", "Z", "Y", "Y", "Y"):
        press(panel, key)
    assert panel.judging.progress.text() == "3 of 4 judged"
    assert panel.judging.question.text() == "Does this tile show “trees”?"
    press(panel, "Y")
    assert "cover 100% of the ground" in panel.judging.question.text()
    panel.judging.back.click()
    wait_until(lambda: panel.summary is not None)
    assert [row["Tiles judged"] for row in table(panel)] == ["2", "2", "4"]


def test_an_exported_geopackage_comes_onto_the_map_in_its_style(panel, dock, monkeypatch, tmp_path):
    chosen = str(tmp_path / "out"), "GeoPackage (*.gpkg)"
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: chosen)
    panel.subject.setCurrentIndex(panel.subject.findData("tag:trees"))
    panel.export_button.click()
    settle(dock)
    (layer,) = QgsProject.instance().mapLayersByName("out")
    assert (layer.featureCount(), layer.renderer().classAttribute()) == (2, '"tag_trees_share"')


def test_the_algorithms_give_the_same_figures(process, tiles, wards, tmp_path):
    inputs = {"INPUT": tiles, "ZONES": wards, "SUBJECT": "trees"}
    drawn = process("check", **inputs, SIZE=3, SHEET=str(tmp_path / "sheet.html"))
    assert (drawn["WAITING"], drawn["SHARE"]) == ("A1, A2, A3", None)
    assert (tmp_path / "sheet.html").read_text("utf-8").count("<img") == 3
    judged = process("check", **inputs, NO="A1, A2\nA3 A4")
    assert (judged["WAITING"], judged["HIGH"]) == ("", 0)
    output = process("summarize", **inputs, OUTPUT="TEMPORARY_OUTPUT")["OUTPUT"]
    north, _ = QgsVectorLayer(output).getFeatures()
    assert (north["name"], north["share_water"]) == ("<b>North", pytest.approx(0.5))
    assert north["checked_tag_trees_judged"] == 2
