"""A run replaces only the tiles that a run made, and shares its file safely."""

import os
import sqlite3
import threading
from contextlib import closing

import pytest
from made import (
    HALF_METRE,
    NORTH,
    WEST,
    FakeCaptioner,
    Recorder,
    column,
    edit,
    ground,
    write_raster,
)
from tilescribe.core.captioning.output import IfExists
from tilescribe.core.errors import Cancelled, StoreError
from tilescribe.core.geometry import Bounds, Polygon
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.select import select
from tilescribe.core.layer import geopackage
from tilescribe.core.layer.inventory import Inventory
from tilescribe.core.layer.record import Record
from tilescribe.core.layer.selection import Selection
from tilescribe.core.layer.settings import RunSettings, read_settings

CORRECT = "UPDATE tiles SET caption = 'a quarry', review = 'corrected' WHERE fid = 1"
ODD_CRSS = [
    "+proj=tmerc +lat_0=0 +lon_0=15.5 +k=0.9999 +x_0=500000 +ellps=bessel +units=m",
    "+proj=utm +zone=33 +ellps=intl +towgs84=-87,-98,-121",
    'LOCAL_CS["site grid",UNIT["metre",1]]',
    "EPSG:31468",
    "EPSG:25833+5941",
    None,
]


def query(store, statement):
    with closing(sqlite3.connect(store.path)) as file:
        return file.execute(statement).fetchall()


@pytest.fixture
def reviewed(caption, store, raster):
    caption(raster)
    edit(store, CORRECT)


@pytest.fixture
def other_zone(tmp_path):
    return write_raster(tmp_path / "zone 32.tif", ground(), "EPSG:32632")


@pytest.mark.parametrize("table", ["layer_styles", "qgis_projects", "ortho"])
def test_the_rest_of_the_file_stays(reviewed, caption, store, raster, other_zone, table):
    edit(store, f"DROP TABLE IF EXISTS {table}")
    edit(store, f"CREATE TABLE {table} AS SELECT 'mine' AS name")
    caption(raster, captioner=FakeCaptioner(["new"]))
    assert column(store, "caption") == ["a quarry", "new", "new", "new"]
    with pytest.raises(StoreError, match=table):
        caption(other_zone)
    assert query(store, f"SELECT name FROM {table}") == [("mine",)]


@pytest.mark.parametrize("crs", ODD_CRSS)
def test_a_layer_knows_its_own_crs_again(caption, store, tmp_path, crs):
    raster = write_raster(tmp_path / "odd.tif", ground(224, 224), crs, crs and HALF_METRE)
    caption(raster)
    assert caption(raster, IfExists.RESUME).summary.earlier == 1


def test_a_corrected_crs_gives_a_new_layer_with_the_same_verdicts(
    reviewed, caption, store, other_zone
):
    caption(other_zone)
    assert "32N" in store.crs_wkt()
    assert column(store, "caption")[0] == "a quarry"


def test_the_users_fields_keep_their_types_and_exact_values(reviewed, caption, store, raster):
    values = {
        "DATE": "2024-03-01",
        "DATETIME": "2024-03-01T10:20:30.250Z",
        "INTEGER": 2**62 + 1,
        "SMALLINT": 7,
        "BOOLEAN": 1,
        "FLOAT": 2.5,
        "TEXT(5)": "short",
    }
    for number, (kind, value) in enumerate(values.items()):
        edit(store, f"ALTER TABLE tiles ADD f{number} {kind}")
        edit(store, f"UPDATE tiles SET f{number} = {value!r} WHERE fid = 2")
    schema = query(store, "PRAGMA table_info(tiles)")
    caption(raster)
    assert query(store, "PRAGMA table_info(tiles)") == schema
    assert [row[-7:] for row in query(store, "SELECT * FROM tiles")[:2]] == [
        (None,) * 7,
        tuple(values.values()),
    ]


def test_features_that_the_user_drew_reshaped_or_copied_stay(
    reviewed, caption, store, raster, other_zone
):
    tile_id = column(store, "tile_id")[3]
    corners = (WEST, NORTH), (WEST, NORTH - 112), (WEST + 112, NORTH), (WEST, NORTH)
    triangle, square = Polygon((corners,)), Bounds(WEST + 9, NORTH - 121, WEST + 121, NORTH - 9)
    edit(store, "DELETE FROM tiles WHERE fid = 4")
    store.append(
        [
            Record(triangle.bounds, tile_id, outline=triangle, caption="reshaped"),
            Record(square, column(store, "tile_id")[1], caption="copied and moved"),
            Record(square, "plot 7", caption="drawn"),
        ]
    )
    with pytest.raises(Cancelled):
        caption(raster, feedback=Recorder(2))
    caption(raster, IfExists.RESUME)
    assert column(store, "caption")[:4] == ["reshaped", "copied and moved", "drawn", "a quarry"]
    assert column(store, "tile_id")[:3] == [None, None, "plot 7"]
    assert (len(store.read([])), store.read([]).outlines) == (7, {0: triangle})
    with pytest.raises(StoreError, match="features of your own"):
        caption(other_zone)


def test_a_verdict_follows_a_renamed_raster_but_not_another_date(
    reviewed, caption, store, raster, tmp_path
):
    (tmp_path / "later").mkdir()
    later = caption(write_raster(tmp_path / "later" / raster.name, ground(seed=1)))
    assert set(column(store, "review")) == {None}
    assert "The reviews of 1 earlier tile fit no tile of this run" in later.notices[-1]
    assert not caption(raster.rename(tmp_path / "renamed.tif")).notices
    assert column(store, "caption")[0] == "a quarry"
    assert not read_settings(store).earlier_reviews


def test_a_failed_tile_is_tried_again_and_keeps_its_annotations(reviewed, caption, store, raster):
    edit(store, "ALTER TABLE tiles ADD note TEXT")
    edit(store, "UPDATE tiles SET status = 'failed', model_caption = NULL WHERE fid < 3")
    edit(store, "UPDATE tiles SET caption = NULL, note = 'ask the owner' WHERE fid = 2")
    assert len(caption(raster, IfExists.RESUME).chips) == 2
    assert (column(store, "caption")[2], column(store, "note")[3]) == ("a quarry", "ask the owner")


def test_a_run_resumes_only_with_its_own_image_and_crs(reviewed, caption, raster, tmp_path):
    for folder, pixels, crs, cause in (
        ("later", ground(seed=1), "EPSG:32633", r"scene\.tif is another image"),
        ("moved", ground(), "EPSG:32632", "different CRSs"),
    ):
        (tmp_path / folder).mkdir()
        with pytest.raises(StoreError, match=cause):
            caption(write_raster(tmp_path / folder / raster.name, pixels, crs), IfExists.RESUME)


@pytest.mark.parametrize("damage", ["{}", '{"format": 99}'])
def test_a_layer_that_cannot_be_read_is_not_replaced(reviewed, caption, store, raster, damage):
    with geopackage.writing(store.path) as file:
        file.set_metadata(damage)
    with pytest.raises(StoreError, match=r"not a TileScribe tile layer|Upgrade"):
        caption(raster)
    assert column(store, "caption")[0] == "a quarry"


def test_a_locked_layer_is_not_replaced(reviewed, caption, store, raster, monkeypatch):
    monkeypatch.setattr(geopackage, "READ_WAIT_SECONDS", 0)
    with closing(sqlite3.connect(store.path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(StoreError, match="Another program has locked"):
            caption(raster)
    assert column(store, "caption")[0] == "a quarry"


def test_a_verdict_given_as_a_run_starts_is_not_lost(reviewed, caption, store, raster, monkeypatch):
    set_aside = Inventory.set_aside

    def review_meanwhile(*arguments):
        edit(store, "UPDATE tiles SET caption = printf('%9999s', 'late') WHERE fid = 2")
        return set_aside(*arguments)

    monkeypatch.setattr(Inventory, "set_aside", review_meanwhile)
    with pytest.raises(StoreError, match="Another program is changing"):
        caption(raster)
    assert column(store, "caption")[1].endswith("late")


def test_no_second_job_writes_to_a_runs_output(backend, reviewed, caption, store, raster):
    hits = select(backend, [backend.open_layer(store.path)], Selection())
    copy = export(backend, hits, store.path.with_name("copy.gpkg")).path
    hits = select(backend, [backend.open_layer(copy)], Selection())

    class Meddler(Recorder):
        def progress(self, *_):
            with pytest.raises(StoreError, match="Another TileScribe job is writing"):
                caption(raster, IfExists.RESUME)
            with pytest.raises(StoreError, match="Another TileScribe job is writing"):
                export(backend, hits, store.path, overwrite=True)

    caption(raster, feedback=Meddler())
    assert len(store.read([])) == 4
    assert not list(store.path.parent.glob(".tilescribe*"))


def test_a_write_outlasts_a_reader(reviewed, store, monkeypatch):
    monkeypatch.setattr(geopackage, "TRY_SECONDS", 0.01)
    reader = sqlite3.connect(store.path, check_same_thread=False)
    reader.execute("BEGIN")
    reader.execute("SELECT * FROM tiles").fetchall()
    with monkeypatch.context() as patch:
        patch.setattr(geopackage, "WAIT_SECONDS", 0)
        with pytest.raises(StoreError, match="Close it in the program that is using it"):
            store.append([Record(Bounds(0, 0, 1, 1))])
    threading.Timer(0.05, reader.close).start()
    store.append([Record(Bounds(0, 0, 1, 1))])
    assert len(store.read([])) == 5


@pytest.mark.skipif(os.name != "posix", reason="It needs links and modes.")
def test_a_link_stays_a_link_and_a_private_layer_private(
    reviewed, caption, store, raster, other_zone
):
    real = store.path.rename(store.path.with_name("real.gpkg"))
    store.path.symlink_to(real)
    real.chmod(0o600)
    for image in (raster, other_zone):
        caption(image)
        assert store.path.is_symlink()
        assert real.stat().st_mode & 0o777 == 0o600
    assert column(store, "source")[0] == other_zone.name


@pytest.mark.parametrize("overlap", [0, 0.33])
@pytest.mark.parametrize("number", [0, 3])
def test_a_tile_that_the_user_moved_stays(caption, store, raster, overlap, number):
    caption(raster, overlap=overlap)
    tiles = store.read(["tile_id"])
    west, south, east, north = tiles.bounds[number].tolist()
    moved = Bounds(west + 3, south, east + 3, north)
    edit(store, f"DELETE FROM tiles WHERE fid = {number + 1}")
    store.append([Record(moved, tiles.columns["tile_id"][number], caption="moved")])
    caption(raster, overlap=overlap)
    assert column(store, "tile_id") == [None, *tiles.columns["tile_id"]]
    assert (column(store, "caption")[0], column(store, "bounds")[0]) == ("moved", moved)


@pytest.mark.parametrize("if_exists", [IfExists.RESUME, IfExists.OVERWRITE])
def test_a_run_reads_the_earlier_settings_once(caption, raster, monkeypatch, if_exists):
    caption(raster)
    read, parse = [], RunSettings.from_json
    monkeypatch.setattr(RunSettings, "from_json", lambda saved: read.append(saved) or parse(saved))
    caption(raster, if_exists)
    assert len(read) == 1
