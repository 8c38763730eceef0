"""Collections: what is offered, what is saved, and that no other job loses it."""

import csv
import shutil

import numpy as np
import pytest
from made import FakeCaptioner, FakeTagger, Recorder, edit, ground, write_raster
from tilescribe.core.captioning.captioner import Description
from tilescribe.core.errors import QueryError, StoreError
from tilescribe.core.geometry import Area, Bounds, Polygon
from tilescribe.core.jobs import collect as job
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.select import select
from tilescribe.core.layer import geopackage, large_table
from tilescribe.core.layer.claim import claim
from tilescribe.core.layer.collection import read_collections
from tilescribe.core.layer.record import Record
from tilescribe.core.layer.selection import Selection

NASTY = 'Ponds <b>&amp; "o\'" %<!ENTITY 池'


class ThreeKinds(FakeCaptioner):
    """Says one thing of all tiles, and gives every third the same embedding."""

    def __init__(self, first=0):
        super().__init__()
        self._count = first

    def describe(self, chips):
        kinds = (np.arange(len(chips)) + self._count) % 3
        self._count += len(chips)
        return [
            Description("ground", 0.5, "bare", np.eye(3, dtype="i1")[k].tobytes()) for k in kinds
        ]


@pytest.fixture
def strip(tmp_path):
    """One row of nine tiles."""
    return write_raster(tmp_path / "strip.tif", ground(224, 9 * 224))


@pytest.fixture
def collect(backend, store):
    """Runs the job. Tiles are given by their positions."""

    def collect(name="things", query=None, *, path=store.path, source=None, **given):
        layer = backend.open_layer(path)
        options = {key: given.pop(key) for key in ("top", "area", "feedback") if key in given}
        ids = {key: [layer.columns["tile_id"][at] for at in given[key]] for key in given}
        changes = job.Changes(query, source=source and backend.open_layer(source), **ids)
        return job.collect(backend, layer, name, changes, **options)

    return collect


def cols(hits):
    return [hit.record.col for hit in hits]


def all_tiles(backend, store):
    return select(backend, [backend.open_layer(store.path)], Selection())


def test_words_rank_the_tiles_and_their_chances_say_how_many_are_left(caption, strip, collect):
    caption(strip, captioner=FakeTagger())
    summary = collect("wet", "river", top=3)
    assert [(hit.record.col, hit.score) for hit in summary.offered] == [
        (0, 0.8),
        (4, 0.8),
        (8, 0.8),
    ]
    assert str(summary).startswith("wet: 0 found, 0 marked no. Probably 2 more (0 to ")
    summary = collect("WET ", yes=[0], no=[4])
    assert (summary.query, cols(summary.found), cols(summary.dismissed)) == ("river", [0], [4])
    assert (cols(summary.offered)[0], len(summary.offered)) == (8, 7)


def test_a_name_alone_is_the_query(caption, strip, collect):
    caption(strip, captioner=FakeTagger())
    assert cols(collect("houses", top=2).offered) == [1, 5]
    assert collect("houses", yes=[1]).query == "houses"


def test_an_example_finds_what_no_word_names(caption, strip, collect):
    caption(strip, captioner=ThreeKinds())
    summary = collect(yes=[1], top=2)
    assert (summary.query, cols(summary.offered), summary.left) == ("", [4, 7], None)
    assert cols(collect(yes=[2], no=[1], top=2).offered) == [5, 8]
    assert cols(collect(unmark=[1]).dismissed) == []
    assert "Probably none is left" in str(collect(no=[0, 1, 3, 4, 5, 6, 7, 8]))


def test_a_layer_that_stays_in_its_file_is_collected(caption, strip, collect, monkeypatch):
    caption(strip, captioner=ThreeKinds())
    monkeypatch.setattr(large_table, "LARGE", 2)
    assert cols(collect(query="river", yes=[1], no=[0], top=2).offered) == [4, 7]


def test_an_area_limits_what_is_offered_and_counted(backend, store, caption, strip, collect):
    caption(strip, captioner=ThreeKinds())
    tile = all_tiles(backend, store)[4].record.bounds
    area = Area.of([Bounds(tile.west + 1, tile.south, tile.east + 1, tile.north).polygon])
    summary = collect(yes=[2], area=area)
    assert (cols(summary.offered), len(summary.found)) == ([5, 4], 0)


def test_chances_follow_marks_and_verdicts(backend, store, caption, strip, collect):
    caption(strip, captioner=ThreeKinds())
    assert job.collection_chances(backend, backend.open_layer(store.path)) == {}
    edit(store, "UPDATE tiles SET review = 'rejected' WHERE col = 7")
    assert 7 not in cols(collect(NASTY, yes=[1], no=[0]).offered)
    collect("others", yes=[0])
    chances = job.collection_chances(backend, backend.open_layer(store.path))
    assert list(chances) == [NASTY, "others"]
    assert chances[NASTY][[1, 0, 7]].tolist() == [1, 0, 0]
    assert 0 < chances[NASTY][3] < chances[NASTY][4] < 1


def test_bad_input_saves_nothing(backend, store, caption, strip, collect):
    caption(strip, captioner=ThreeKinds())
    layer, before = backend.open_layer(store.path), store.path.read_bytes()
    first = layer.columns["tile_id"][0]
    for name, changes, cause in (
        ("a", job.Changes(yes=[first, "nowhere"]), "no tile nowhere"),
        ("a", job.Changes(yes=[first], no=[first]), "two marks"),
        ("a", job.Changes("?!", yes=[first]), "no word"),
        ("a", job.Changes(source=layer), "no collection called a"),
        ("a\udcff", job.Changes("river"), "not text"),
        (" ", job.Changes("river"), "1 to 100 characters"),
        ("a" * 101, job.Changes("river"), "1 to 100 characters"),
    ):
        with pytest.raises(QueryError, match=cause):
            job.collect(backend, layer, name, changes)
    with pytest.raises(QueryError, match="Give 1 or more"):
        collect(yes=[0], top=0)
    assert store.path.read_bytes() == before


def test_marks_follow_their_ground_through_new_runs(caption, strip, collect, tmp_path):
    caption(strip, captioner=ThreeKinds())
    collect(yes=[1], no=[0])
    run = caption(strip, captioner=ThreeKinds(), resolutions_m=(1.0,))
    assert "fits 2 of the marks" in run.notices[-1]
    coarse = collect(top=1)
    assert (len(coarse.found), coarse.elsewhere, cols(coarse.offered)) == (0, 2, [1])
    (tmp_path / "later").mkdir()
    caption(write_raster(tmp_path / "later" / strip.name, ground(224, 9 * 224, seed=1)))
    assert "0 found" in str(collect())
    caption(strip.rename(tmp_path / "renamed.tif"), captioner=FakeTagger(weights="2"))
    again = collect()
    assert (cols(again.found), cols(again.dismissed), again.elsewhere) == ([1], [0], 0)


def test_marks_survive_a_run_that_replaces_the_file(store, caption, strip, collect, tmp_path):
    caption(strip)
    collect(yes=[1])
    caption(write_raster(tmp_path / "zone 32.tif", ground(224, 9 * 224), "EPSG:32632"))
    assert "32N" in store.crs_wkt()
    assert cols(collect().found) == [1]


def test_features_with_the_same_bounds_have_marks_of_their_own(store, caption, strip, collect):
    caption(strip)
    west, south, east, north = bounds = Bounds(*store.read([]).bounds[0].tolist())
    triangle = Polygon((((west, south), (east, south), (west, north), (west, south)),))
    store.append([Record(bounds, f"plot {at}", col=at, outline=triangle) for at in (9, 10)])
    summary = collect(yes=[10], no=[9])
    assert (cols(summary.found), cols(summary.dismissed)) == ([10], [9])
    edit(store, "DELETE FROM tiles WHERE col > 8")
    assert (collect().elsewhere, len(collect().offered)) == (2, 9)


def test_an_export_never_replaces_a_collection(backend, store, caption, strip, collect, tmp_path):
    caption(strip)
    hits, copy = all_tiles(backend, store), tmp_path / "copy.gpkg"
    export(backend, hits, copy)
    collect(yes=[1], path=copy)
    with pytest.raises(StoreError, match="your collections"):
        export(backend, hits, copy, overwrite=True)
    job.delete(backend, backend.open_layer(copy), "Things")
    assert not read_collections(backend.open_layer(copy))
    export(backend, hits, copy, overwrite=True)


def test_the_tiles_marked_yes_are_exported(backend, store, caption, strip, collect, tmp_path):
    caption(strip)
    collect("none", no=[2])
    collect(yes=[5, 1], no=[2])
    hits = all_tiles(backend, store)
    found, framing = job.members(backend, hits, "things")
    export(backend, found, tmp_path / "a.csv")
    export(backend, found, tmp_path / "a.html", framing=framing)
    assert "things: 2 found, 1 marked no." in (tmp_path / "a.html").read_text(encoding="utf-8")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        assert [row["col"] for row in csv.DictReader(file)] == ["1", "5"]
    for name, cause in (("thing", "Choose from: none, things"), ("none", "None of these tiles")):
        with pytest.raises(QueryError, match=cause):
            job.members(backend, hits, name)
    with pytest.raises(QueryError, match="Both a query and a collection"):
        job.members(backend, select(backend, hits.layers, Selection("chip")), "things")


def test_a_collection_is_applied_to_another_layer(store, caption, strip, collect, tmp_path):
    caption(strip, captioner=ThreeKinds())
    first = shutil.copy(store.path, tmp_path / "first.gpkg")
    collect(yes=[1], no=[0], path=first)
    caption(write_raster(tmp_path / "next.tif", ground(224, 9 * 224, 1)), captioner=ThreeKinds(1))
    for _ in range(2):
        summary = collect(source=first, top=3)
        assert (cols(summary.offered), len(summary.found), summary.elsewhere) == ([0, 3, 6], 0, 2)


def test_a_colleagues_marks_are_merged_and_ours_stand(store, caption, strip, collect, tmp_path):
    caption(strip)
    theirs = shutil.copy(store.path, tmp_path / "theirs.gpkg")
    collect(yes=[1, 2], path=theirs)
    collect(yes=[0], no=[1])
    summary = collect(source=theirs)
    assert (cols(summary.found), cols(summary.dismissed), summary.elsewhere) == ([0, 2], [1], 0)


def test_marks_of_another_model_are_kept_with_a_notice(store, caption, strip, collect, tmp_path):
    caption(strip, captioner=ThreeKinds())
    collect(yes=[1])
    other = FakeCaptioner()
    other.info = type(other.info)("other", "1", "other space", 0.3, 2.0)
    caption(strip, captioner=other, resolutions_m=(1.0,))
    assert collect(feedback=(feedback := Recorder())).elsewhere == 1
    assert "another model" in feedback.notices[0]


def test_nothing_is_saved_while_a_job_may_replace_the_file(store, caption, strip, collect):
    caption(strip)
    collect(yes=[0])
    with claim(store.path):
        assert cols(collect().found) == [0]
        with pytest.raises(StoreError, match="Another TileScribe job"):
            collect(yes=[1])


def test_damaged_collections_are_not_overwritten(store, caption, strip, collect):
    caption(strip)
    with geopackage.writing(store.path) as file:
        file.set_metadata('{"images": 3}', geopackage.COLLECTIONS_KEY)
    with pytest.raises(StoreError, match="are damaged"):
        collect(yes=[0])
