"""Every job works on a tile layer as the map shows it."""

import csv
import shutil
from pathlib import Path

import pytest
import tilescribe
from driving import settle
from made import NORTH, WEST, FakeCaptioner, FakeTagger, column, edit
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsExpression,
    QgsFeature,
    QgsField,
    QgsGeometry,
    QgsProcessingException,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
    QgsVectorLayerJoinInfo,
)
from qgis.PyQt.QtCore import QDate, QVariant
from tilescribe.core.errors import StoreError
from tilescribe.ui.project.layers import show_tiles

CAPTIONS = ["a river", "a river bank", "many houses", "a wide river", "a pond", "a forest"]


@pytest.fixture
def tiles(imagery, caption, store):
    caption(Path(imagery.source()), captioner=FakeCaptioner(CAPTIONS))
    return show_tiles(store.path)


@pytest.fixture
def exported(process, tmp_path):
    def exported(layer):
        path = process("export", INPUT=layer, OVERWRITE=True, OUTPUT=str(tmp_path / "a.csv"))
        with Path(path["OUTPUT"]).open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    return exported


def listed(dock, query=""):
    dock.search.query.setText(query)
    settle(dock)
    return [hit.caption for hit in dock.search.hits]


def shown_themes(layer):
    expression = QgsExpression(layer.renderer().classAttribute())
    context = layer.createExpressionContext()
    return [
        context.setFeature(tile) or expression.evaluate(context) or None
        for tile in layer.getFeatures()
    ]


def test_joined_and_virtual_fields_are_exported(tiles, exported):
    owners = QgsVectorLayer("None?field=caption:string&field=name:string", "owner", "memory")
    (owner := QgsFeature(owners.fields())).setAttributes(["a river", "Ann"])
    QgsProject.instance().addMapLayer(owners).dataProvider().addFeatures([owner])
    join = QgsVectorLayerJoinInfo()
    join.setJoinLayer(owners)
    join.setJoinFieldName("caption")
    join.setTargetFieldName("caption")
    tiles.addJoin(join)
    tiles.addExpressionField('"col" + 10', QgsField("zone", QVariant.Int))
    assert [(row["owner_name"], row["zone"]) for row in exported(tiles)[:2]] == [
        ("Ann", "10"),
        ("", "11"),
    ]
    owners.dataProvider().changeAttributeValues({1: {1: "Bo"}})
    assert exported(tiles)[0]["owner_name"] == "Bo"


def test_a_filter_holds_in_every_front_end(tiles, store, dock, process, exported):
    assert len(listed(dock, "river")) == 3
    tiles.setSubsetString('"row" = 0')
    assert listed(dock, "river") == CAPTIONS[:2]
    assert process("search", INPUT=tiles, QUERY="river", OUTPUT="memory:")["COUNT"] == 2
    assert [row["caption"] for row in exported(tiles)] == CAPTIONS[:3]
    assert (len(tilescribe.search(tiles)), len(tilescribe.search(store.path))) == (3, 6)


def test_a_tile_can_be_judged_again_after_its_verdict_has_filtered_it_out(tiles, dock, store):
    tiles.setSubsetString('"review" IS NULL')
    listed(dock)
    for action in (dock.search.toolbar.reject, dock.search.toolbar.accept):
        dock.search.gallery.choose(0)
        action.trigger()
    assert column(store, "review")[:2] == ["accepted", None]
    assert listed(dock, "river") == ["a river bank", "a wide river"]


def test_unsaved_edits_count_until_they_are_discarded(tiles, dock, exported):
    tiles.startEditing()
    tiles.addAttribute(QgsVectorLayer("None?field=seen:date", "", "memory").fields().at(0))
    tiles.changeAttributeValue(1, tiles.fields().indexOf("caption"), "a quarry")
    tiles.changeAttributeValue(1, tiles.fields().indexOf("seen"), QDate(2024, 3, 1))
    tiles.deleteFeatures([2, 3, 4, 5])
    drawn = QgsFeature(tiles.fields())
    drawn["caption"] = "my quarry"
    drawn.setGeometry(QgsGeometry.fromRect(QgsRectangle(WEST, NORTH - 9, WEST + 9, NORTH)))
    tiles.addFeature(drawn)
    assert {row["caption"]: (row["review"], row["seen"]) for row in exported(tiles)} == {
        "a quarry": ("corrected", "2024-03-01"),
        "a forest": ("", ""),
        "my quarry": ("corrected", ""),
    }
    assert len(listed(dock, "quarry")) == 2
    tiles.rollBack()
    assert listed(dock, "quarry") == []


def test_a_layer_that_is_being_edited_is_not_captioned_anew(tiles, imagery, process, store):
    tiles.startEditing()
    with pytest.raises(QgsProcessingException, match="is being edited"):
        process("caption", INPUT=imagery, OVERWRITE=True, OUTPUT=str(store.path))
    tiles.rollBack()


def test_the_chosen_table_is_searched_and_reviewed(tiles, dock, store, exported, tmp_path):
    copy = shutil.copy(store.path, tmp_path / "copy.gpkg")
    gdal.VectorTranslate(
        str(store.path), str(copy), options="-update -nln south -where row=1 tiles"
    )
    south = QgsVectorLayer(f"{store.path}|layername=south", "south")
    assert [row["caption"] for row in exported(south)] == CAPTIONS[3:]
    QgsProject.instance().addMapLayer(south)
    settle(dock)
    dock.search.list_layers(south)
    assert listed(dock, "river") == ["a wide river"]
    dock.search.gallery.choose(0)
    dock.search.toolbar.reject.trigger()
    assert column(type(store)(store.path, "south"), "review") == ["rejected", None, None]
    assert set(column(store, "review")) == {None}


def test_a_renamed_table_is_found(plugin, tiles, store, exported, tmp_path):
    path = tmp_path / "renamed.gpkg"
    gdal.VectorTranslate(str(path), str(store.path), options="-nln town tiles")
    assert len(exported(QgsVectorLayer(str(path)))) == len(tilescribe.search(path)) == 6
    gdal.VectorTranslate(str(path), str(store.path), options="-update -nln again tiles")
    with pytest.raises(StoreError, match="Name one"):
        tilescribe.search(path)


def test_an_assigned_crs_places_the_export(tiles, exported):
    tiles.setCrs(QgsCoordinateReferenceSystem("EPSG:32632"))
    assert round(float(exported(tiles)[0]["lon"])) == 9


def test_a_search_replaces_only_an_earlier_search(tiles, process, store, tmp_path):
    def search(output):
        return process("search", INPUT=tiles, QUERY="river", OUTPUT=output)["COUNT"]

    def table(name):
        return f"ogr:dbname='{store.path}' table=\"{name}\" (geom)"

    edit(store, "CREATE TABLE parcels (name TEXT)")
    for output in (
        str(store.path),
        str(store.path.with_suffix("")),
        *map(table, ["TILES", "parcels"]),
    ):
        with pytest.raises(QgsProcessingException, match="Choose another name"):
            search(output)
    for output in (table("rivers"), str(tmp_path / "rivers.gpkg")):
        assert search(output) == search(output) == 3
    assert column(store, "caption") == CAPTIONS


def test_the_map_of_a_model_without_tags_follows_the_verdicts(tiles, store):
    edit(store, "UPDATE tiles SET caption = NULL, review = 'rejected' WHERE fid = 1")
    edit(store, "UPDATE tiles SET caption = 'No river, just Woods' WHERE fid = 2")
    edit(store, "UPDATE tiles SET caption = 'a dam' WHERE fid = 3")
    assert shown_themes(show_tiles(store.path))[:4] == [None, "forest", None, "water"]


def test_the_map_follows_a_caption_typed_into_the_table(imagery, caption, store, dock):
    caption(Path(imagery.source()), captioner=FakeTagger())
    tiles = show_tiles(store.path)
    settle(dock)
    tiles.startEditing()
    tiles.changeAttributeValue(1, tiles.fields().indexOf("caption"), "some woods")
    tiles.commitChanges()
    assert shown_themes(tiles)[:2] == ["forest", "residential"]


def test_chips_come_from_the_projects_layer_with_the_same_pixels(tiles, imagery, process, tmp_path):
    original = Path(imagery.source())
    QgsProject.instance().removeMapLayer(imagery)
    renamed = original.rename(tmp_path / "renamed.tif")
    gdal.Translate(str(original), str(renamed), options="-scale 0 255 255 0")
    for path in (original, renamed):
        QgsProject.instance().addMapLayer(QgsRasterLayer(str(path), path.stem))
    process("export", INPUT=tiles, OUTPUT=str(tmp_path / "chips.json"))
    chip, scene = (gdal.Open(str(path)) for path in (tmp_path / "chips_images/tile_1.png", renamed))
    assert chip.ReadRaster() == scene.ReadRaster(0, 0, 224, 224)
