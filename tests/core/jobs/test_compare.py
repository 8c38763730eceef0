"""Two dates in, a searchable layer of change out. The ground is three by three tiles of 112 m."""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from made import (
    HALF_METRE,
    NORTH,
    TAGS,
    UTM,
    WEST,
    FakeCaptioner,
    FakeTagger,
    Recorder,
    column,
    edit,
    ground,
    write_raster,
)
from tilescribe.core.change import comparison
from tilescribe.core.errors import Cancelled, CrsError, RasterError, StoreError
from tilescribe.core.geometry import Polygon
from tilescribe.core.imagery.resample import resize
from tilescribe.core.jobs import map_sums
from tilescribe.core.jobs.compare import compare
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.select import select
from tilescribe.core.layer import large_table
from tilescribe.core.layer.pictures import Whereabouts
from tilescribe.core.layer.selection import Selection
from tilescribe.core.shapes import Shape
from tilescribe.core.tags import Tag
from tilescribe.core.toolkit import UserFeature, Vectors

SEEN = {
    "woods": {"trees": 1.0},
    "a village": {"houses": 1.0},
    "white haze": {"cloud": 0.8},
}
WOODS, TOWN = (
    (ground(672, 672, seed)[0] * np.reshape(tint, (3, 1, 1)) + 20).astype(np.uint8)
    for seed, tint in enumerate([(0.4, 0.6, 0.4), (1, 0.6, 0.5)])
)
MIDDLE = np.s_[:, 224:448, 224:448]


class Seeing(FakeTagger):
    """Sees a village where a chip is red, haze where it is pale, and otherwise woods."""

    def describe(self, chips):
        described = []
        for chip in chips:
            red = (chip[..., 0] > 1.4 * chip[..., 1]).mean()
            self._captions = [["woods", "a village"][int(red > 0.2)]]
            self._captions = ["white haze"] if chip.min() > 200 else self._captions
            described += super().describe([chip])
        return described


def built(where=MIDDLE):
    pixels = WOODS.copy()
    pixels[where] = TOWN[where]
    return pixels


@pytest.fixture
def date(caption, store, tmp_path):
    """Captions pixels into a layer of their own."""

    def date(name, pixels, crs=UTM, transform=HALF_METRE, captioner=None, **request):
        if not isinstance(pixels, list):
            pixels = [write_raster(tmp_path / f"{name}.tif", pixels, crs, transform)]
        caption(pixels, captioner=captioner or Seeing(SEEN), **request)
        return store.path.rename(tmp_path / f"{name}.gpkg")

    return date


@pytest.fixture
def output(backend, tmp_path):
    return backend.open_store(tmp_path / "change é.gpkg")


@pytest.fixture
def run(backend, output):
    def run(before, after, path=output.path, **options):
        return compare(backend, *map(backend.open_layer, (before, after)), path, **options)

    return run


@pytest.fixture
def dates(date):
    return date("before", WOODS), date("after", built())


@pytest.fixture
def found(backend, output):
    def found(query, path=output.path):
        hits = select(backend, [backend.open_layer(path)], Selection(query))
        return sorted((hit.record.row, hit.record.col) for hit in hits)

    return found


def test_change_is_scored_put_in_words_and_searched(run, dates, output, found, backend, tmp_path):
    summary = run(*dates)
    assert (summary.count, summary.changed, summary.by_pixels, summary.notices) == (9, 1, 9, ())
    scores = column(output, "change")
    assert scores.pop(4) > 0.9
    assert max(scores) < 0.1
    assert column(output, "caption")[3:5] == ["no change: woods", "houses where there were trees"]
    assert column(output, "gained")[3:5] == ["", "houses"]
    assert column(output, "lost")[3:5] == ["", "trees"]
    assert set(column(output, "compared")) == {"pixels and meaning"}
    for query in ("changed", "new houses", "lost trees", "woods removed", "neue Häuser", "houses"):
        assert found(query) == [(1, 1)], query
    assert found("new trees") == found("lost houses") == []
    assert len(found("trees")) == len(found("unchanged")) == 8
    hits = select(backend, [backend.open_layer(output.path)], Selection("changed"))
    export(backend, hits, tmp_path / "hits.gpkg")
    assert found("new houses", tmp_path / "hits.gpkg") == [(1, 1)]


def hazy(pixels):
    veil = np.linspace(0.3, 0.5, pixels.shape[2])
    return pixels * (1 - veil) + 200 * veil


@pytest.mark.parametrize(
    "alter",
    [
        hazy,
        lambda pixels: 255 * (pixels / 255) ** np.array([0.6, 0.8, 1.1])[:, None, None],
        lambda pixels: pixels[[1, 0, 2]] * np.array([1.3, 1, 0.8])[:, None, None],  # Autumn.
        lambda pixels: np.roll(pixels, 7, (1, 2)),
        lambda pixels: pixels.mean(0, keepdims=True).repeat(3, 0),
    ],
    ids=["haze", "camera", "season", "shift", "grey"],
)
def test_another_look_of_the_same_ground_hides_no_change_and_makes_none(run, date, found, alter):
    run(date("before", alter(WOODS).astype(np.uint8)), date("after", built()))
    assert found("changed") == [(1, 1)]


def test_a_scene_that_changed_nearly_everywhere_is_not_taken_for_noise(run, date, found):
    run(date("before", WOODS), date("after", built(np.s_[:, :448])))
    assert found("changed") == [(row, col) for row in (0, 1) for col in (0, 1, 2)]


def test_a_model_that_changes_its_mind_makes_no_change(run, date, output):
    fickle = FakeTagger({"a village": {"houses": 1.0}}, name="other")
    assert run(date("before", WOODS), date("after", WOODS, captioner=fickle)).changed == 0
    assert set(column(output, "gained")) == {""}


def test_resolution_extent_and_crs_may_differ(run, date, output, found, backend):
    coarse = resize(WOODS.astype(np.float32), (336, 336))[:, :, :224].astype(np.uint8)
    corners = [(WEST, NORTH), (WEST + 1, NORTH - 1)]
    (west, north), (east, south) = backend.toolkit.reproject(corners, UTM, "EPSG:3857")
    place = west, east - west, 0, north, 0, south - north
    summary = run(date("before", coarse, "EPSG:3857", place), date("after", built()))
    assert (summary.count, summary.by_pixels) == (6, 6)
    assert "Left out 3 tiles" in str(summary)
    assert found("changed") == found("new houses") == [(1, 1)]
    assert backend.toolkit.is_same_crs(output.crs_wkt(), UTM)


def test_sheets_are_joined_and_neighbourhoods_streamed(run, date, found, tmp_path, monkeypatch):
    monkeypatch.setattr(comparison, "NEIGHBOURS", 5)
    east = (WEST + 168, *HALF_METRE[1:])
    sheets = [
        write_raster(tmp_path / "west.tif", WOODS[:, :, :336]),
        write_raster(tmp_path / "east.tif", WOODS[:, :, 336:], UTM, east),
    ]
    assert run(date("before", sheets), date("after", built())).by_pixels == 9
    assert found("changed") == found("new houses") == [(1, 1)]


def test_what_lies_in_a_hole_of_one_date_is_not_new(run, date, output, tmp_path):
    mask = np.ones((672, 672), dtype=bool)
    mask[:, 448:570] = False
    holed = write_raster(tmp_path / "holed.tif", WOODS, mask=mask)
    assert run(date("before", [holed]), date("after", built(np.s_[:, :, 448:570]))).changed == 0
    assert column(output, "compared")[:3] == ["pixels and meaning"] * 2 + ["pixels"]


def test_cloud_is_no_change(run, date, output, found):
    clouded = WOODS.copy()
    clouded[MIDDLE] = 220
    summary = run(date("before", WOODS), date("after", clouded))
    assert summary.changed == 0
    assert "Cloud or snow hides 1 tile" in str(summary)
    assert column(output, "caption")[4] == "not compared: cloud hides the ground"
    assert (1, 1) not in found("unchanged")


def test_snow_hides_the_ground_only_if_one_date_lacks_it(run, date, output, monkeypatch):
    monkeypatch.setattr("made.TAGS", (*TAGS, Tag("snow", "bare", ["snow"])))
    woods, snow, strip = {"trees": 1.0}, {"snow": 1.0}, WOODS[:, :224, :448]
    before = date("before", strip, captioner=FakeTagger({"woods": woods, "snow": snow}))
    run(before, date("after", strip, captioner=FakeTagger({"snow": snow})))
    assert column(output, "caption") == ["not compared: snow hides the ground", "no change: snow"]


def test_without_the_imagery_it_says_that_only_meaning_was_compared(
    run, dates, output, found, tmp_path
):
    (folder := tmp_path / "archive").mkdir()
    shutil.move(tmp_path / "before.tif", folder)
    summary = run(*dates)
    assert "Only meaning was compared" in str(summary)
    assert "--before-raster" in str(summary)
    assert set(column(output, "compared")) == {"meaning"}
    again = partial(run, *dates, overwrite=True)
    assert again(rasters=(Whereabouts(folder), Whereabouts())).by_pixels == 9
    with pytest.raises(RasterError, match="another image"):
        again(rasters=(Whereabouts(write_raster(tmp_path / "town.tif", TOWN)), Whereabouts()))


def test_meaning_alone_finds_a_plain_change(run, date, found):
    class Turning(Seeing):
        def _tagged(self, said):
            direction = b"\0\x7f\0" if said.caption == "woods" else b"\x7f\0\0"
            return replace(super()._tagged(said), embedding=direction)

    layers = [
        date(name, pixels, captioner=Turning(SEEN))
        for name, pixels in (("before", WOODS), ("after", built()))
    ]
    assert run(*layers, pixels=False).by_pixels == 0
    assert found("new houses") == [(1, 1)]


def test_a_raster_that_was_updated_in_place_is_not_compared_with_itself(run, date, tmp_path):
    before = date("ortho", WOODS).rename(tmp_path / "before.gpkg")
    summary = run(before, date("ortho", built(np.s_[:, 80:88, 80:88])))
    assert summary.by_pixels == 0
    assert "Both dates were read from ortho.tif" in str(summary)


def test_layers_that_stay_in_their_files_give_the_same(run, dates, output, monkeypatch):
    def rows():
        run(*dates, overwrite=True)
        return output.read(["change", "caption", "before_caption", "tag_chances"]).columns

    expected = rows()
    monkeypatch.setattr(large_table, "LARGE", 0)
    for path in dates:
        path.touch()  # QGIS would keep the layers that it has read.
    assert rows() == expected


def test_parcels_are_judged_within_their_own_outlines(run, date, output, backend):
    def triangle(*corners):
        ring = [(WEST + x, NORTH - y) for x, y in (*corners, corners[0])]
        return Shape.of(Polygon([ring]))

    shapes = triangle((0, 0), (224, 0), (0, 224)), triangle((224, 224), (224, 0), (0, 224))
    rows = [UserFeature(shape, {"owner": name}) for shape, name in zip(shapes, ("Ana", "Bo"))]
    parcels = Vectors(UTM, {"owner": str}, rows, name="parcels", fids=(1, 2))
    run(date("before", WOODS, features=parcels), date("after", built(), features=parcels))
    assert column(output, "owner") == ["Ana", "Bo"]
    assert [change >= 0.5 for change in column(output, "change")] == [False, True]
    assert backend.open_layer(output.path).record(1).outline


def test_the_dates_verdicts_count(run, dates, backend, output):
    before, after = map(backend.open_store, dates)
    edit(before, "UPDATE tiles SET caption = 'a creek' WHERE fid IN (1, 2, 5)")
    edit(after, "UPDATE tiles SET review = 'accepted' WHERE fid = 1")
    edit(after, "UPDATE tiles SET review = 'rejected' WHERE fid = 3")
    run(*dates)
    captions = column(output, "caption")
    assert captions[:3] == ["trees where there was a river", "no change: woods", "no change"]
    assert captions[4] == "houses where there was a river"
    assert column(output, "compared")[2] == "pixels"


@pytest.mark.parametrize(
    ("verdict", "fields", "matched"),
    [
        ("review = 'accepted'", (1, "houses", "trees"), {"changed", "new houses", "houses"}),
        ("review = 'rejected'", (None, "", ""), set()),
        ("caption = 'no change, woods'", (0, "", ""), {"trees"}),
        ("caption = 'a creek where there were woods'", (1, "river,water", "trees"), {"changed"}),
    ],
)
def test_a_review_of_the_change_is_followed_and_never_lost(
    run, dates, backend, output, found, verdict, fields, matched
):
    run(*dates)
    edit(output, f"UPDATE tiles SET {verdict} WHERE fid = 5")
    values = backend.open_layer(output.path).record(4).user_fields
    assert (values["change"], values["gained"], values["lost"]) == fields
    queries = "changed", "new houses", "houses", "trees"
    assert {query for query in queries if (1, 1) in found(query)} == matched
    with pytest.raises(StoreError, match="would be lost"):
        run(*dates, overwrite=True)


def test_the_later_dates_fields_come_along(run, dates, backend, output):
    edit(backend.open_store(dates[1]), "ALTER TABLE tiles ADD Lost TEXT DEFAULT 'keys'")
    assert "Lost is saved as Lost_2" in str(run(*dates))
    assert (column(output, "Lost_2")[4], column(output, "lost")[4]) == ("keys", "trees")


def test_no_input_is_replaced_and_a_stopped_run_leaves_nothing(run, dates, output, tmp_path):
    for path in dates:
        with pytest.raises(StoreError, match="is made from"):
            run(*dates, path, overwrite=True)
    files = {*tmp_path.iterdir()}
    with pytest.raises(Cancelled):
        run(*dates, feedback=Recorder(stop_at=3))
    assert {*tmp_path.iterdir()} == files
    run(*dates)
    with pytest.raises(StoreError, match="already exists"):
        run(*dates)


def test_what_cannot_be_compared_is_refused(run, date, output, caption, store, tmp_path):
    small = WOODS[:, :224, :224]
    here, far = date("here", small), date("far", small, UTM, (WEST + 9000, *HALF_METRE[1:]))
    released = shutil.copy(Path(__file__).parents[2] / "release/layers/dinov2.gpkg", tmp_path)
    for other, error, reason in [
        (here, StoreError, "both dates"),
        (far, StoreError, "share no ground"),
        (released, StoreError, "no tags"),
        (date("untagged", small, captioner=FakeCaptioner()), StoreError, "no tags"),
        (date("unplaced", small, None), CrsError, "has no CRS"),
    ]:
        with pytest.raises(error, match=reason):
            run(other, here)
    again = date("again", small)
    with pytest.raises(StoreError, match="no GeoPackage"):
        run(here, again, tmp_path / "change.shp")
    assert not output.path.exists()
    run(here, again, store.path)
    with pytest.raises(StoreError, match="compares two dates"):
        run(store.path, here)
    with pytest.raises(StoreError, match="compares two dates"):
        caption(tmp_path / "again.tif")


def test_the_map_sums_the_tiles_that_changed(date, run, output, backend, monkeypatch):
    monkeypatch.setattr(map_sums, "SQUARES_ACROSS", 2)
    run(date("then", WOODS), date("now", built()))
    squares = map_sums.map_sums(backend.open_layer(output.path))
    assert [(each.tiles, each.share) for each in squares] == [(4, 0.25), (2, 0), (2, 0), (1, 0)]
