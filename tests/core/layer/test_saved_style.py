"""A layer carries its own style, which is never taken for the user's, nor put in its place."""

import sqlite3
from contextlib import closing

import pytest
from made import IN_QGIS, FakeTagger, edit, settings
from tilescribe.core.errors import StoreError
from tilescribe.core.layer import geopackage
from tilescribe.core.layer.replacement import Destination
from tilescribe.core.layer.style import Band, Fill, graduated, qml, tile_style

BY_THEME = tile_style(has_tags=True)
BY_CONFIDENCE = qml(graduated("confidence", [Band(0, 0.5, "<low>", Fill("#102030", 40))]))
USERS_STYLES = [
    "UPDATE layer_styles SET styleQML = '<qgis/>'",
    "UPDATE layer_styles SET styleName = 'mine', description = 'for the ward map'",
]
in_qgis = pytest.mark.skipif(not IN_QGIS, reason="Only QGIS reads a style.")


@pytest.fixture
def save(store):
    store.create("", settings().to_json())

    def save(style):
        with geopackage.writing(store.path) as file:
            file.save_style(style)

    return save


def saved_styles(store):
    with closing(sqlite3.connect(store.path)) as file:
        return file.execute("SELECT styleQML, useAsDefault FROM layer_styles").fetchall()


def opened(store):
    from qgis.core import QgsVectorLayer

    return QgsVectorLayer(str(store.path))


def test_a_run_saves_the_style_that_suits_its_model(caption, store, raster):
    caption(raster)
    assert saved_styles(store) == [(tile_style(has_tags=False), 1)]
    caption(raster, captioner=FakeTagger())
    assert saved_styles(store) == [(BY_THEME, 1)]


def test_our_own_style_is_renewed_and_is_no_work_to_be_lost(backend, store, save):
    save(BY_THEME)
    save(BY_CONFIDENCE)
    assert saved_styles(store) == [(BY_CONFIDENCE, 1)]
    assert geopackage.tables_of(store.path) == ["tiles"]
    Destination(store.path, True, backend.open_store).check()


@pytest.mark.parametrize("statement", USERS_STYLES)
def test_a_style_that_the_user_changed_is_kept(backend, store, save, statement):
    save(BY_THEME)
    edit(store, statement)
    before = saved_styles(store)
    save(BY_CONFIDENCE)
    assert saved_styles(store) == before
    with pytest.raises(StoreError, match="layer_styles"):
        Destination(store.path, True, backend.open_store).check()


def test_another_programs_table_of_that_name_is_left_alone(store, save):
    edit(store, "CREATE TABLE layer_styles AS SELECT 'mine' AS styleQML, 0 AS useAsDefault")
    save(BY_THEME)
    assert saved_styles(store) == [("mine", 0)]
    assert "layer_styles" in geopackage.tables_of(store.path)


@in_qgis
def test_qgis_opens_the_file_in_its_style(store, save):
    save(BY_THEME)
    layer = opened(store)
    categories = layer.renderer().categories()
    colours = {each.label(): each.symbol().color().getRgb() for each in categories}
    assert (layer.renderer().classAttribute(), colours["water"]) == ("theme", (63, 143, 232, 32))
    assert all(each.renderState() for each in categories)
    assert "caption" in layer.mapTipTemplate()
    assert layer.editorWidgetSetup(layer.fields().indexOf("embedding")).type() == "Hidden"
    hidden = [each.name for each in layer.attributeTableConfig().columns() if each.hidden]
    assert {"embedding", "tag_chances"} <= set(hidden)
    save(BY_CONFIDENCE)
    layer = opened(store)
    (band,) = layer.renderer().ranges()
    assert (band.upperValue(), band.label(), band.renderState()) == (0.5, "<low>", True)


@in_qgis
@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # QGIS 3.22 has no other way to save.
def test_a_default_that_the_user_saves_in_qgis_stays_the_default(store, save):
    save(BY_THEME)
    layer = opened(store)
    layer.setOpacity(0.25)
    layer.saveStyleToDatabase("mine", "", True, "")
    del layer
    save(BY_CONFIDENCE)
    assert opened(store).opacity() == 0.25
    assert "layer_styles" in geopackage.tables_of(store.path)
