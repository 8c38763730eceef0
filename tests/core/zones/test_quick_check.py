"""A quick check, from its draw to the summary that shows it."""

import pytest
from made import FakeTagger, edit, ground, write_raster
from tilescribe.core.errors import QueryError, StoreError
from tilescribe.core.jobs.check import check
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.select import select
from tilescribe.core.jobs.summarize import summarize
from tilescribe.core.layer import large_table
from tilescribe.core.layer.selection import Selection
from tilescribe.core.layer.tile_layer import TileLayer
from tilescribe.core.zones.quick_check import parse_answers
from tilescribe.core.zones.sampling import NO, UNJUDGED, YES
from zoned import box, zones

HALVES = zones(box(0, 0, 224, 448), box(224, 0, 448, 448))


@pytest.fixture
def scene(caption, tmp_path):
    """Four by four tiles. The model's chance of houses is 0.2, 0.8, 0.4 and 0 by column."""
    path = write_raster(tmp_path / "scene.tif", ground(896, 896))
    caption(path, captioner=FakeTagger())
    return path


@pytest.fixture
def run(backend, store, scene):
    return lambda *more, **options: check(
        backend, backend.open_layer(store.path), "houses", *more, **options
    )


@pytest.fixture
def sums(backend, store):
    return lambda *more, **options: summarize(
        backend, backend.open_layer(store.path), *more, **options
    )


def truth(quick):
    """There are houses in the first column alone."""
    return {tile.label: YES if tile.hit.record.col == 0 else NO for tile in quick.waiting}


def ids(tiles):
    return [tile.hit.tile_id for tile in tiles]


def test_a_sample_is_seeded_and_goes_on_where_it_stopped(run):
    first = run(size=8)
    assert [tile.label for tile in first.waiting[:2]] == ["A1", "A2"]
    assert first.result is None
    order = ids(first.waiting)
    assert ids(run(size=8, answers={"a1": YES, order[1]: NO}).waiting) == order[2:]
    assert ids(run(size=8, answers={"A2": UNJUDGED}).waiting) == order[1:]
    other = run(size=8, seed=5)
    assert (other.waiting[0].label, other.result) == ("B1", None)
    assert ids(other.waiting) != order


def test_judging_corrects_the_model_in_each_zone(run, sums, tmp_path):
    some = run(answers=truth(run(size=8))).result
    assert some.share.low < 0.25 < some.share.high
    assert run(answers=truth(run())).result.tiles == (4, 4, 4)
    west, east = summary = sums(HALVES, tmp_path / "a.html")
    assert (west["tag_houses_share"], east["tag_houses_share"]) == (0.5, 0.2)
    ends = "share", "share_low", "share_high", "count", "judged"
    assert [west[f"checked_tag_houses_{end}"] for end in ends] == [0.5, 0.5, 0.5, 4, 8]
    assert [east[f"checked_tag_houses_{end}"] for end in ends] == [0, 0, 0, 0, 8]
    page = summary.path.read_text("utf-8")
    assert "<td>houses</td><td>25%</td><td>25% to 25%</td>" in page
    assert "<td>2. Zone 2</td><td>10.0 ha</td><td>0%</td><td>20%</td><td>0%</td>" in page
    page = sums(HALVES, tmp_path / "b.html", subject="houses").path.read_text("utf-8")
    assert page.count("</strong> Judged yes") == 4


def test_verdicts_and_a_new_model_leave_the_estimate_as_it_is(run, caption, scene, store):
    before = run(answers=truth(run(size=8))).result
    edit(store, "UPDATE tiles SET caption = 'houses' WHERE col = 0")
    edit(store, "UPDATE tiles SET review = 'rejected' WHERE col = 1")
    assert run().result == before
    renamed = scene.rename(scene.with_name("renamed.tif"))
    caption(renamed, captioner=FakeTagger({"homes": {"houses": 0.6}}, weights="2"))
    assert run().result == before


def test_answers_wait_while_the_layer_shows_another_date(run, caption, scene, sums, tmp_path):
    before = run(answers=truth(run(size=8))).result
    caption(write_raster(tmp_path / "later.tif", ground(896, 896, 1)), captioner=FakeTagger())
    assert not sums().checks
    caption(scene, captioner=FakeTagger())
    assert run().result == before


def test_ground_that_the_draw_never_reached_stays_open(run, sums):
    east = zones(box(224, 0, 448, 448))
    assert run(east, answers=truth(run(east))).result.share == (0, 0, 0)
    summary = sums(HALVES)
    assert summary[0]["checked_tag_houses_share"] is None
    assert summary.total["checked_tag_houses_share_high"] == pytest.approx(0.5, abs=1e-5)
    with pytest.raises(QueryError, match="No sample has been drawn"):
        run(answers={"A1": YES})
    assert run().waiting[0].label == "B1"


def test_no_tile_may_be_passed_over_or_volunteered(run):
    last = run().waiting[-1]
    for answers, cause in [
        ({"A1": YES, "A3": YES}, "A2 comes before A3"),
        ({last.hit.tile_id: YES}, "A1 comes before A16"),
        ({"B1": YES}, "not in this sample"),
        ({"A0": YES}, "not in this sample"),
    ]:
        with pytest.raises(QueryError, match=cause):
            run(answers=answers)
    assert run().result is None
    assert parse_answers(yes=["a1, A3"], no=["a b,c/1m/0/0"], unsure=[""]) == {
        "A1": YES,
        "A3": YES,
        "a b,c/1m/0/0": NO,
    }
    with pytest.raises(QueryError, match="two answers"):
        parse_answers(yes=["A1"], no=["a1"], unsure=[])


def test_the_sheet_is_blind_and_the_check_is_never_replaced(backend, run, store, tmp_path):
    run(size=3, sheet=tmp_path / "sheet.html")
    page = (tmp_path / "sheet.html").read_text("utf-8")
    assert (page.count("<img"), "among trees" in page) == (3, False)
    assert [name for name in store.layer_names() if name != "layer_styles"] == ["tiles"]
    run(answers=truth(run(size=5)))
    hits = select(backend, [backend.open_layer(store.path)], Selection("homes"))
    report = export(backend, hits, tmp_path / "a.html").path.read_text("utf-8")
    assert "5 for “houses”, with seed 0" in report
    copy = export(backend, hits, tmp_path / "copy.gpkg").path
    check(backend, backend.open_layer(copy), "houses")
    with pytest.raises(StoreError, match="would be lost"):
        export(backend, hits, copy, overwrite=True)


def test_a_layer_that_stays_in_its_file_gives_the_same(backend, run, store, monkeypatch, tmp_path):
    edit(store, "UPDATE tiles SET caption = 'woods' WHERE fid = 2")
    whole = backend.open_layer(store.path)
    monkeypatch.setattr(large_table, "LARGE", 0)
    large = TileLayer(store, lambda _: None)
    assert isinstance(large.columns["caption"], large_table.Column)
    quick = check(backend, large, "houses", size=4)
    quick.record(truth(quick))
    found = summarize(backend, large, HALVES, tmp_path / "a.html", subject="houses")
    assert list(found) == list(summarize(backend, whole, HALVES))
    assert found.total["checked_tag_houses_judged"] == 4


def test_a_damaged_check_is_named(run, store):
    run()
    edit(store, "UPDATE gpkgext_tilescribe_checks SET frame = x'00'")
    with pytest.raises(StoreError, match=r"quick checks in .* are damaged"):
        run()
