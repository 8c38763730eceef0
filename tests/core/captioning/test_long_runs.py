"""Whatever stops a run, no work is lost."""

import os
import shutil
import signal
import sqlite3
from contextlib import closing

import pytest
from made import FakeCaptioner, FakeTagger, Recorder, column, edit, ground, write_raster
from tilescribe.core.captioning.output import IfExists
from tilescribe.core.errors import Cancelled, StoreError
from tilescribe.core.geometry import Bounds
from tilescribe.core.layer.record import Record
from tilescribe.core.layer.schema import FIELDS
from tilescribe.core.layer.settings import read_settings


@pytest.fixture
def raster(tmp_path):
    return write_raster(tmp_path / "scene.tif", ground(896, 448))


def contents(store):
    table = store.read(list(FIELDS))
    return sorted(zip(*(table.columns[name] for name in FIELDS), table.bounds.tolist()))


@pytest.mark.parametrize("error", [Cancelled, MemoryError])
def test_a_resumed_run_equals_an_unbroken_one(caption, store, raster, error):
    caption(raster)
    whole = contents(store)
    with pytest.raises(error):
        caption(raster, feedback=Recorder(4, error))
    assert len(contents(store)) == 4
    resumed = caption(raster, IfExists.RESUME)
    assert (len(resumed.chips), resumed.summary.earlier) == (4, 4)
    assert contents(store) == whole


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"chip_px": 256}, "chip was 224 and is now 256"),
        ({"resolutions_m": (1.0,)}, "resolution was 0.5002 and is now 1.0"),
        ({"bands": (3, 2, 1)}, "bands was 1,2,3 and is now 3,2,1"),
        ({"overlap": 0.5}, "overlap was"),
        ({"captioner": FakeTagger(name="other")}, "model was fake 1 and is now other 1"),
        ({"captioner": FakeCaptioner(weights="2"), "chip_px": 256}, "resumed: chip was 224"),
    ],
)
def test_resuming_with_other_settings_names_the_difference(caption, store, raster, change, named):
    caption(raster)
    before = store.path.read_bytes()
    with pytest.raises(StoreError, match=named):
        caption(raster, IfExists.RESUME, **change)
    assert store.path.read_bytes() == before


def test_an_output_is_not_replaced_unasked(caption, store, raster):
    store.path.write_text("precious")
    with pytest.raises(StoreError, match="already exists"):
        caption(raster, IfExists.STOP)
    assert store.path.read_text() == "precious"


@pytest.mark.parametrize("if_exists", [IfExists.OVERWRITE, IfExists.RESUME])
def test_a_geopackage_that_is_not_ours_is_left_alone(caption, store, raster, if_exists):
    store.create("", "{}")
    edit(store, "DELETE FROM gpkg_metadata_reference")
    before = store.path.read_bytes()
    with pytest.raises(StoreError, match=r"other data|not a TileScribe tile layer"):
        caption(raster, if_exists)
    assert store.path.read_bytes() == before


def test_the_raster_is_not_overwritten_under_another_name(caption, store, raster):
    os.link(raster, store.path)
    with pytest.raises(StoreError, match="made from"):
        caption(raster, IfExists.OVERWRITE)
    assert store.path.samefile(raster)


def test_a_newer_layer_asks_for_an_upgrade(store):
    store.create("", '{"format": 99}')
    with pytest.raises(StoreError, match=r"format 99.*Upgrade"):
        read_settings(store)


def test_an_output_with_no_folder_is_refused(caption, store, raster):
    store.path = store.path.parent / "nowhere" / "tiles.gpkg"
    with pytest.raises(StoreError, match="There is no folder"):
        caption(raster)


def test_unreadable_blocks_fail_alone_and_are_tried_again(caption, store, raster):
    caption(raster)
    whole, saved = contents(store), raster.read_bytes()
    raster.write_bytes(saved[: len(saved) * 6 // 10])
    summary = caption(raster).summary
    assert column(store, "status") == ["captioned"] * 4 + ["failed"] * 4
    assert "Recorded 4 as failed: scene.tif is damaged" in str(summary)
    mended = raster.parent / "again" / raster.name  # QGIS keeps the damaged file open.
    mended.parent.mkdir()
    mended.write_bytes(saved)
    assert len(caption(mended, IfExists.RESUME).chips) == 4
    assert contents(store) == whole


def test_reviews_survive_new_runs_over_the_same_grid(caption, store, raster):
    caption(raster)
    edit(store, "UPDATE tiles SET caption = 'a quarry', review = 'corrected' WHERE fid = 8")
    edit(store, "UPDATE tiles SET caption = NULL, review = 'rejected' WHERE fid = 7")
    edit(store, "UPDATE tiles SET caption = 'typed in the table' WHERE fid = 6")
    caption(raster, chip_px=256)  # Other ground under the same ids.
    assert set(column(store, "review")) == {None}
    with pytest.raises(Cancelled):
        caption(raster, captioner=FakeCaptioner(["new"], "2"), feedback=Recorder(2))
    caption(raster, IfExists.RESUME, FakeCaptioner(["new"], "2"))
    columns = store.read(["caption", "model_caption", "review"]).columns
    assert columns["caption"][4:] == ["new", "typed in the table", None, "a quarry"]
    assert columns["review"][4:] == [None, "corrected", "rejected", "corrected"]
    assert set(columns["model_caption"]) == {"new"}


def test_resuming_after_the_model_was_replaced_captions_anew(caption, store, raster):
    caption(raster)
    edit(store, "UPDATE tiles SET caption = 'woods', review = 'corrected' WHERE fid = 1")
    edit(store, "UPDATE tiles SET caption = NULL, review = 'rejected' WHERE fid = 2")
    edit(store, "UPDATE tiles SET caption = 'homes', model_caption = 'homes' WHERE fid = 5")
    edit(store, "UPDATE tiles SET review = 'accepted' WHERE fid = 5")
    resumed = caption(raster, IfExists.RESUME, FakeTagger(weights="2"))
    assert (len(resumed.chips), resumed.summary.earlier) == (8, 0)
    assert "has been replaced" in resumed.notices[0]
    assert column(store, "review")[:5] == ["corrected", "rejected", None, None, "accepted"]
    assert column(store, "tags")[:3] == ["trees", None, "flats"]
    assert column(store, "theme")[:3] == ["forest", None, "residential"]
    assert column(store, "tags")[4] == "houses,river,water,trees"
    assert column(store, "model_tags")[0] == "river,water,trees"
    assert not caption(raster, IfExists.RESUME, FakeTagger(weights="2")).chips


def test_any_model_takes_over_from_a_retired_one_and_keeps_drawn_tiles(caption, store, raster):
    caption(raster, captioner=FakeTagger(name="dinov2"))
    store.append([Record(Bounds(0, 0, 9, 9), caption="my creek")])
    assert len(caption(raster, IfExists.RESUME, FakeTagger(name="other")).chips) == 8
    assert read_settings(store).model == "other 1"
    drawn = store.read(["caption", "tags"]).record(0)
    assert (drawn.bounds, drawn.caption, drawn.tags) == ((0, 0, 9, 9), "my creek", "river,water")


def test_the_users_values_survive_new_runs_but_never_come_back(caption, store, raster):
    caption(raster)
    for name, kind in {"note": "TEXT", "photo": "BLOB", "osm": "INTEGER"}.items():
        edit(store, f"ALTER TABLE tiles ADD COLUMN {name} {kind}")
    edit(store, "UPDATE tiles SET note = 'é', photo = x'00ff', osm = 12345678901 WHERE fid > 6")
    with pytest.raises(Cancelled):
        caption(raster, feedback=Recorder(2))
    caption(raster, IfExists.RESUME)
    edit(store, "UPDATE tiles SET note = NULL, photo = NULL, osm = NULL WHERE fid = 7")
    caption(raster)
    for name, value in {"note": "é", "photo": b"\0\xff", "osm": 12345678901}.items():
        assert column(store, name) == [None] * 7 + [value]


def test_the_layer_records_how_it_was_made(caption, store, raster):
    caption(raster)
    settings = read_settings(store)
    assert (settings.device, settings.model) == ("a test", "fake 1")
    assert settings.sources[0].address == str(raster.resolve())
    assert "UTM zone 33N" in store.crs_wkt()


def test_a_truncated_jpeg_is_not_read_as_grey_ground(backend, caption, tmp_path):
    jpeg = backend.toolkit.encode(ground(896, 448).transpose(1, 2, 0).copy(), "JPEG")
    (tmp_path / "cut.jpg").write_bytes(jpeg[: len(jpeg) * 6 // 10])
    summary = caption(tmp_path / "cut.jpg").summary
    assert (summary.captioned, summary.failed) == (4, 4)


def test_a_kill_in_the_middle_of_a_commit_is_rolled_back(caption, store, raster):
    caption(raster)
    whole, killed = contents(store), type(store)(store.path.with_name("killed.gpkg"))
    with closing(sqlite3.connect(store.path)) as file:
        file.executescript("PRAGMA cache_size = 1; BEGIN; DELETE FROM tiles")  # It spills to disk.
        file.execute("CREATE TABLE filler AS SELECT zeroblob(200000)")
        for suffix in ("", "-journal"):
            shutil.copy(f"{store.path}{suffix}", f"{killed.path}{suffix}")
    assert read_settings(killed) == read_settings(store)
    assert contents(killed) == whole


def test_a_full_disk_keeps_the_finished_tiles(caption, store, raster):
    resource = pytest.importorskip("resource")
    with pytest.raises(Cancelled):
        caption(raster, feedback=Recorder(2))
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.getsignal(signal.SIGXFSZ)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (store.path.stat().st_size, limits[1]))
    try:
        with pytest.raises(StoreError, match="Check that the disk has room"):
            caption(raster, IfExists.RESUME, FakeCaptioner(["long " * 2000]))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler or signal.SIG_DFL)
    assert caption(raster, IfExists.RESUME).summary.earlier == 2
