"""A layer that another program has changed gives a result, or one clear error."""

import json

import pytest
from made import FakeTagger, edit
from tilescribe.core.errors import QueryError, StoreError
from tilescribe.core.geometry import Bounds
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.select import select
from tilescribe.core.jobs.summarize import area_by_theme
from tilescribe.core.layer import geopackage
from tilescribe.core.layer.record import Record
from tilescribe.core.layer.selection import Selection


@pytest.fixture
def find(backend, caption, store, raster):
    caption(raster, captioner=FakeTagger())
    return lambda **choice: select(backend, [backend.open_layer(store.path)], Selection(**choice))


@pytest.mark.parametrize("name", ["a.html", "a.csv", "a.geojson", "a.shp", "a.json"])
def test_a_tile_with_no_geometry_is_left_out(backend, find, store, tmp_path, name):
    edit(store, "UPDATE tiles SET geom = NULL WHERE fid = 1")
    summary = export(backend, find(), tmp_path / name)
    assert (summary.count, summary.notices) == (3, ("Left out 1 with no geometry.",))


def test_one_short_embedding_spoils_only_its_own_tile(find, store):
    edit(store, "UPDATE tiles SET embedding = x'01', tag_chances = x'01' WHERE fid = 1")
    tiles = find()
    assert [hit.fid for hit in find(like=(tiles[1],))] == [2, 3, 4]
    with pytest.raises(QueryError, match="no embedding"):
        find(like=(tiles[0],))


@pytest.mark.parametrize(
    ("statements", "cause"),
    [
        (["UPDATE tiles SET caption = CAST(x'e9e9' AS TEXT) WHERE fid = 1"], "not UTF-8"),
        (["ALTER TABLE tiles RENAME review TO old"], "lost its review field"),
        (
            ["ALTER TABLE tiles RENAME embedding TO old", "ALTER TABLE tiles ADD embedding TEXT"],
            "another type",
        ),
    ],
)
def test_damaged_fields_are_named(find, store, statements, cause):
    for statement in statements:
        edit(store, statement)
    with pytest.raises(StoreError, match=cause):
        find()


@pytest.mark.parametrize("change", [{"sources": []}, {"chip": "large"}, {"earlier_values": [1]}])
def test_damaged_settings_are_refused(find, store, change):
    settings = json.loads(store.metadata()) | change
    with geopackage.writing(store.path) as file:
        file.set_metadata(json.dumps(settings))
    with pytest.raises(StoreError, match="not a TileScribe tile layer"):
        find()


def test_a_reprojected_layer_gives_no_wrong_areas_or_chips(backend, find, store, tmp_path):
    edit(store, "DELETE FROM tiles")
    store.append([Record(Bounds(15, 45, 15.001, 45.001), "scene.tif/0.5m/0/0", caption="a river")])
    with pytest.raises(StoreError, match="reprojected"):
        area_by_theme(find())
    with pytest.raises(StoreError, match="reprojected"):
        export(backend, find(), tmp_path / "chips.json")
