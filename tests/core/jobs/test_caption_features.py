"""A run over the user's own features, and what can then be done with them."""

import json
from contextlib import nullcontext

import numpy as np
import pytest
from made import (
    NORTH,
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
from tilescribe.core.captioning import placement
from tilescribe.core.captioning.output import IfExists
from tilescribe.core.captioning.plan import Request
from tilescribe.core.errors import Cancelled, CrsError, RasterError, ReadError, StoreError
from tilescribe.core.geometry import WGS84, Area, Bounds
from tilescribe.core.imagery.rendering import Rendering
from tilescribe.core.jobs.caption import CaptionRun, preview
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.inspect import inspect_tile
from tilescribe.core.jobs.select import select
from tilescribe.core.jobs.teach import teach
from tilescribe.core.layer.pictures import Pictures
from tilescribe.core.layer.record import Record
from tilescribe.core.layer.selection import Selection
from tilescribe.core.shapes import LINE, POINT, POLYGON, Shape
from tilescribe.core.toolkit import UserFeature, Vectors
from tilescribe.core.vector_files import read_vectors

BLUE = (0, 0, 255)
CORRECT = "UPDATE tiles SET caption = 'a quarry', review = 'corrected' WHERE name = '{}'"


def path(*metres):
    """Points so far east and south of the raster's corner."""
    return np.reshape(metres, (-1, 2)) * (1.0, -1.0) + (WEST, NORTH)


def ring(left, top, right, bottom):
    return path(left, top, left, bottom, right, bottom, right, top, left, top)


def polygon(*rings):
    return Shape(POLYGON, [rings])


WITH_POOL, BESIDE_POOL = polygon(ring(40, 40, 80, 90)), polygon(ring(80, 40, 120, 90))
UPPER = polygon(path(20, 120, 100, 120, 20, 200, 20, 120))
LOWER = polygon(path(100, 200, 20, 200, 100, 120, 100, 200))
TWO_PARTS = Shape(POLYGON, [[ring(5, 5, 45, 35)], [ring(170, 170, 220, 220)]], is_multi=True)
HOLED = polygon(ring(20, 20, 120, 120), ring(55, 50, 85, 75))
ROAD, SPOT = Shape(LINE, [[path(10, 200, 120, 180, 215, 110)]]), Shape(POINT, [[path(170, 50)]])


def features(crs=UTM, fields=None, **shapes):
    """Named features. `fields` has a list of values for each of the others."""
    columns = {"name": list(shapes), **(fields or {})}
    kinds = {name: type(values[0]) for name, values in columns.items()}
    rows = (dict(zip(columns, values)) for values in zip(*columns.values()))
    return Vectors(crs, kinds, [*map(UserFeature, shapes.values(), rows)])


def by_name(store, field):
    return dict(zip(column(store, "name"), column(store, field)))


def has_blue(pixels):
    return bool((abs(pixels.astype(int) - BLUE).max(-1) < 10).any())


class WaterSeer(FakeTagger):
    """Sees a river in a chip with any pure blue, and otherwise houses."""

    def describe(self, chips):
        said = []
        for chip in chips:
            self._captions = ["a river" if has_blue(chip) else "houses among trees"]
            said += super().describe([chip])
        return said


@pytest.fixture
def pixels():
    """A pool lies 68 to 78 m east, and 58 to 66 m south."""
    pixels = ground()
    pixels[:, 116:132, 136:156] = np.reshape(BLUE, (3, 1, 1))
    return pixels


@pytest.fixture
def raster(tmp_path, pixels):
    return write_raster(tmp_path / "scene.tif", pixels)


def all_of(backend, path):
    return select(backend, [backend.open_layer(path)], Selection())


def test_a_search_finds_the_parcel_and_not_its_neighbours(backend, caption, store, raster):
    parcels = features(mine=WITH_POOL, next_door=BESIDE_POOL, around=HOLED)
    done = caption(raster, captioner=WaterSeer(), features=parcels)
    assert str(done.summary) == "Captioned 3 of 3 features with a test."
    hits = select(backend, [backend.open_layer(store.path)], Selection("river"))
    assert [(hit.tile_id, hit.record.user_fields) for hit in hits] == [
        ("feature/1", {"name": "mine"})
    ]


def test_polygons_keep_their_shape_and_others_get_a_footprint(backend, caption, store, raster):
    shapes = {"upper": UPPER, "parts": TWO_PARTS, "holed": HOLED, "road": ROAD, "spot": SPOT}
    caption(raster, features=features(**shapes))
    stored = {
        row["name"]: shape for shape, row in read_vectors(backend.toolkit, store.path).features
    }
    assert {shape.geometry_type for shape in stored.values()} == {"MultiPolygon"}
    for name in ("upper", "parts", "holed"):
        assert np.array_equal(stored[name].points, shapes[name].points)
    assert stored["spot"].bounds.centre == pytest.approx(SPOT.bounds.centre, abs=1e-6)
    assert stored["spot"].bounds.width == pytest.approx(stored["spot"].bounds.height, rel=1e-3)
    assert stored["road"].bounds.intersection(ROAD.bounds) == ROAD.bounds


@pytest.mark.parametrize("suffix", ["gpkg", "geojson", "kml", "shp"])
@pytest.mark.parametrize("shape", [TWO_PARTS, ROAD, SPOT])
def test_exports_give_back_the_geometry(backend, caption, store, raster, tmp_path, suffix, shape):
    caption(raster, features=features(it=shape, fields={"area": [2.5]}))
    written = export(backend, all_of(backend, store.path), tmp_path / f"out.{suffix}").path
    read = read_vectors(backend.toolkit, written)
    ((found, values),) = read.features
    points = backend.toolkit.reproject(found.points.tolist(), read.crs_wkt, UTM)
    assert (found.geometry_type, float(values["area"])) == (shape.geometry_type, 2.5)
    assert sorted({*map(tuple, np.round(points))}) == sorted({*map(tuple, shape.points)})
    assert ("checksums" in values) == (suffix == "gpkg")


def test_features_in_another_crs_give_the_same_rows(backend, caption, store, raster):
    def in_degrees(shape):
        return shape.with_points(np.array(backend.toolkit.reproject(shape.points, UTM, WGS84)))

    first = caption(raster, features=features(a=UPPER, b=ROAD))
    bounds = column(store, "bounds")
    edit(store, CORRECT.format("b"))
    beyond_the_pole = Shape(POINT, [[np.array([[15.0, 95.0]])]])
    moved = features(WGS84, a=in_degrees(UPPER), b=in_degrees(ROAD), c=beyond_the_pole)
    assert np.array_equal(caption(raster, features=moved).chips[0], first.chips[0])
    assert np.allclose(column(store, "bounds")[:2], bounds, atol=1e-4, rtol=0)
    assert by_name(store, "review") == {"a": None, "b": "corrected", "c": None}


def test_a_points_footprint_is_square_on_the_ground_in_degrees(caption, store, tmp_path):
    north = write_raster(tmp_path / "60N.tif", ground(), WGS84, (10, 5e-6, 0, 60, 0, -5e-6))
    caption(north, features=features(WGS84, mast=Shape(POINT, [[np.array([[10.001, 59.999]])]])))
    (bounds,) = column(store, "bounds")
    assert bounds.width / bounds.height == pytest.approx(2, rel=0.01)
    assert column(store, "seen_share") == [1]


def test_framing_many_features_can_be_cancelled(caption, store, raster, monkeypatch):
    monkeypatch.setattr(placement, "AT_ONCE", 1)
    with pytest.raises(Cancelled):
        caption(raster, features=features(a=UPPER, b=LOWER), feedback=Recorder(0))
    assert not store.path.exists()


def test_every_feature_has_a_row_whatever_its_geometry(caption, store, raster):
    awkward = features(
        none=None,
        far=polygon(ring(900, 0, 950, 50)),
        just_off=Shape(POINT, [[path(226, 50)]]),
        half_on=polygon(ring(204, 20, 244, 60)),
        bow_tie=polygon(path(10, 10, 90, 90, 90, 10, 10, 90, 10, 10)),
        collapsed=polygon(path(40, 100, 90, 150, 40, 100, 40, 100)),
        speck=polygon(ring(100, 100, 100.1, 100.1)),
        stub=Shape(LINE, [[path(100, 100)]]),
        endless=Shape(POINT, [[path(np.inf, 0)]]),
    )
    done = caption(raster, features=awkward)
    unseen = dict.fromkeys(["none", "far", "just_off", "endless"], 0)
    seen = dict.fromkeys(["bow_tie", "collapsed", "speck", "stub"], 1)
    assert by_name(store, "seen_share") == {**unseen, "half_on": 0.5, **seen}
    assert {name for name, text in by_name(store, "status").items() if text == "blank"} == {*unseen}
    assert "no geometry for 4, which stay blank. Saw only part of 1" in str(done.summary)
    caption(raster, features=awkward)
    assert len(store.read([])) == 9


def test_a_feature_is_read_across_sheets(caption, store, raster, pixels, tmp_path):
    whole = caption(raster, features=features(parcel=WITH_POOL))
    sheets = [
        write_raster(tmp_path / "west.tif", pixels[..., :140]),
        write_raster(
            tmp_path / "east.tif", pixels[..., 140:], UTM, (WEST + 70, 0.5, 0, NORTH, 0, -0.5)
        ),
    ]
    split = caption(sheets, features=features(parcel=WITH_POOL))
    assert abs(split.chips[0].astype(int) - whole.chips[0]).mean() < 1
    assert (column(store, "source"), column(store, "seen_share")) == (["west.tif"], [1])


def test_a_large_feature_is_summed_from_its_chips(backend, caption, store, raster):
    estate = features(estate=polygon(ring(0, 0, 224, 224)))
    done = caption(raster, captioner=WaterSeer(), features=estate, resolutions_m=(0.5,))
    (hit,) = all_of(backend, store.path)
    assert (len(done.chips), hit.caption, hit.record.seen_share) == (4, "houses among trees", 1)
    assert hit.tags == ["houses", "trees", "water", "river"]
    assert (hit.tag_chances["river"], hit.record.confidence) == (
        pytest.approx(0.5, abs=0.01),
        0.375,
    )


def test_a_feature_a_few_chips_wide_is_also_seen_whole(caption, store, tmp_path):
    fine = write_raster(
        tmp_path / "fine.tif", ground(672, 672), UTM, (WEST, 0.3, 0, NORTH, 0, -0.3)
    )
    stadium = features(stadium=polygon(ring(0, 0, 200, 200)))
    done = caption(fine, captioner=FakeCaptioner(["a stadium", *["a roof"] * 9]), features=stadium)
    assert len(done.chips) == 10
    assert (column(store, "caption"), column(store, "seen_share")) == (["a stadium"], [1])


def test_a_vast_feature_costs_only_the_chips_on_the_imagery(caption, store, raster):
    state = features(state=polygon(ring(-1e5, -1e5, 1e5, 1e5)))
    done = caption(raster, features=state, resolutions_m=(0.5,))
    assert (len(done.chips), column(store, "seen_share")) == (4, [0.01])


def test_fields_keep_their_values_and_give_way_to_ours(caption, store, raster):
    given = {
        "Theme": ["rural", None],
        "theme_2": ["second", ""],
        "fid": ["A-1", "A-1"],
        "rowid": [2, 1],
        "OGC_FID": [2**62 + 1, None],
        "wet": [True, False],
        "größe": [0.1, float("nan")],
        'it"s': [b"\0\1", None],
    }
    parcels = features(a=UPPER, b=LOWER, fields=given)
    for _ in range(2):
        done = caption(raster, features=parcels)
        assert [notice.split(",")[0] for notice in done.notices] == [
            "Your field Theme is now Theme_3",
            "Your field fid is now fid_2",
            "Your field rowid is now rowid_2",
        ]
        names = [*store.fields()][-len(given) :]
        assert [column(store, name)[0] for name in names] == [first for first, _ in given.values()]
        assert column(store, "theme") == ["bare", "bare"]


def test_a_stopped_run_resumes_with_the_same_features_only(caption, store, raster):
    given = features(spot=SPOT, none=None, road=ROAD, upper=UPPER, parts=TWO_PARTS)
    caption(raster, features=given)
    whole = by_name(store, "caption")
    with pytest.raises(Cancelled):
        caption(raster, features=given, feedback=Recorder(2))
    assert 0 < len(store.read([])) < 5
    for other in ({}, {"features": features(spot=SPOT)}):
        with pytest.raises(StoreError, match="what is captioned was 5 features"):
            caption(raster, IfExists.RESUME, **other)
    summary = caption(raster, IfExists.RESUME, features=given).summary
    assert (by_name(store, "caption"), len(store.read([]))) == (whole, 5)
    assert summary.earlier > 0
    assert summary.done == 5


def test_a_feature_with_an_unreadable_chip_fails_and_is_tried_again(
    caption, store, raster, monkeypatch
):
    given, render = features(upper=UPPER, parts=TWO_PARTS), Rendering.render

    def fail_in_the_east(rendering, source, bounds, shape):
        if bounds.west > WEST + 100:
            raise ReadError("It is damaged.")
        return render(rendering, source, bounds, shape)

    with monkeypatch.context() as patch:
        patch.setattr(Rendering, "render", fail_in_the_east)
        assert not caption(raster, features=given, resolutions_m=(0.5,)).summary.is_complete
    assert by_name(store, "status") == {"upper": "captioned", "parts": "failed"}
    caption(raster, IfExists.RESUME, features=given, resolutions_m=(0.5,))
    assert by_name(store, "status") == {"upper": "captioned", "parts": "captioned"}


def test_a_verdict_follows_its_shape_and_not_its_bounds_or_its_place(caption, store, raster):
    caption(raster, features=features(upper=UPPER, lower=LOWER))
    edit(store, CORRECT.format("upper"))
    assert "fit no tile" in caption(raster, features=features(lower=LOWER)).notices[-1]
    assert column(store, "review") == [None]
    turned = polygon(UPPER.parts[0][0][::-1])
    caption(raster, features=features(lower=LOWER, renamed=turned))
    assert by_name(store, "review") == {"lower": None, "renamed": "corrected"}


def test_features_on_one_footprint_keep_their_own_notes(caption, store, raster):
    caption(raster, features=features(flat_1=UPPER, flat_2=UPPER, lost=None, gone=None))
    edit(store, "ALTER TABLE tiles ADD note TEXT")
    edit(store, "UPDATE tiles SET note = upper(name) WHERE name IN ('flat_2', 'gone')")
    caption(raster, features=features(gone=None, flat_2=UPPER, flat_1=UPPER, lost=None))
    notes = {"flat_1": None, "flat_2": "FLAT_2", "lost": None, "gone": "GONE"}
    assert by_name(store, "note") == notes


def test_a_new_run_takes_new_values_but_keeps_the_users_edits(caption, store, raster):
    shapes = {"a": UPPER, "b": LOWER, "c": SPOT}
    caption(raster, features=features(**shapes, fields={"owner": ["Ann", "Bo", "Cy"]}))
    edit(store, "UPDATE tiles SET owner = 'Bob' WHERE name = 'b'")
    edit(store, "UPDATE tiles SET owner = NULL WHERE name = 'c'")
    for _ in range(2):
        caption(raster, features=features(**shapes, fields={"owner": ["Anna", "Bo", "Cy"]}))
        assert by_name(store, "owner") == {"a": "Anna", "b": "Bob", "c": None}


def test_a_feature_that_the_user_reshaped_in_the_layer_stays(backend, caption, store, raster):
    caption(raster, features=features(plot=UPPER))
    row = backend.open_layer(store.path).record(0)
    edit(store, "DELETE FROM tiles")
    store.append([Record(row.bounds, row.tile_id, outline=LOWER, checksums=row.checksums)])
    caption(raster, features=features(plot=UPPER))
    assert column(store, "tile_id") == [None, "feature/1"]


def test_a_grid_and_features_can_take_each_others_place(backend, caption, store, raster):
    caption(raster)
    grid_fields = store.fields()
    edit(store, "UPDATE tiles SET review = 'accepted' WHERE fid = 1")
    caption(raster, features=features(parts=TWO_PARTS, fields={"id": [2**40], "wet": [True]}))
    (hit,) = all_of(backend, store.path)
    assert hit.record.user_fields == {"name": "parts", "id": 2**40, "wet": True}
    assert len(hit.record.footprint.parts) == 2
    caption(raster)
    assert (store.fields(), column(store, "review")) == (grid_fields, ["accepted", *[None] * 3])


def test_an_area_picks_among_the_features(caption, store, raster):
    east = Area.of([Bounds(WEST + 150, NORTH - 60, WEST + 224, NORTH).polygon])
    caption(raster, features=features(upper=UPPER, none=None, spot=SPOT), area=east)
    assert by_name(store, "tile_id") == {"spot": "feature/3"}


@pytest.mark.parametrize(
    ("request_", "error", "cause"),
    [
        ({"features": features(far=polygon(ring(900, 0, 950, 50)))}, RasterError, "lie outside"),
        ({"features": features(none=None)}, RasterError, "No feature has a geometry"),
        ({"features": features(WGS84, a=UPPER)}, CrsError, "their own CRS"),
        ({"features": features(a=UPPER), "resolutions_m": (0.5, 1)}, RasterError, "Give one"),
        ({"features": features(a=UPPER, b=SPOT), "max_tiles": 1}, RasterError, "limit of 1"),
    ],
)
def test_what_cannot_be_captioned_is_refused(caption, store, raster, request_, error, cause):
    with pytest.raises(error, match=cause):
        caption(raster, **request_)
    assert not store.path.exists()


def test_the_features_file_is_never_the_output(backend, caption, store, raster):
    caption(raster)
    with pytest.raises(StoreError, match="what the output is made from"):
        caption(raster, features=read_vectors(backend.toolkit, store.path))


def test_the_preview_and_the_inspector_show_the_runs_chips(
    backend, caption, store, raster, monkeypatch
):
    given = features(none=None, upper=UPPER, shed=polygon(ring(150, 20, 156, 24)))
    chips = {chip.tobytes() for chip in caption(raster, features=given).chips}
    plan, shown = preview(
        backend, CaptionRun([raster], FakeCaptioner(), Request(features=given)), 3
    )
    assert (plan.tile_count, {chip.tobytes() for chip in shown}) == (2, chips)
    monkeypatch.setattr(backend, "start_captioner", lambda *_: nullcontext(FakeCaptioner()))
    hits = [hit for hit in all_of(backend, store.path) if hit.caption]
    assert {inspect_tile(backend, hit, FakeCaptioner()).chip.tobytes() for hit in hits} == chips


def test_a_thumbnail_dims_the_neighbours(backend, caption, store, raster):
    caption(raster, features=features(mine=WITH_POOL, next_door=BESIDE_POOL, none=None))
    layer = backend.open_layer(store.path)
    pictures = Pictures(layer, backend.open_source)
    mine, next_door, none = (pictures.thumbnail(layer.record(row), 96) for row in range(3))
    assert (has_blue(mine), has_blue(next_door), none.min()) == (True, False, 255)


def test_teaching_sees_a_feature_as_the_model_did(backend, caption, store, raster):
    done = caption(
        raster,
        features=features(next_door=polygon(ring(80, 40, 120, 80)), parts=TWO_PARTS),
        resolutions_m=(0.2,),
    )
    edit(store, "UPDATE tiles SET review = 'accepted'")
    feedback = Recorder()

    def read_chip(listed):
        (image,) = json.loads(listed.read_bytes())["images"]
        chip = backend.open_source(listed.parent / image["filepath"] / image["filename"])
        return chip.read([1, 2, 3], chip.info.bounds, (224, 224))[0].transpose(1, 2, 0)

    chip = teach(backend, all_of(backend, store.path), read_chip, feedback=feedback)
    assert np.array_equal(chip, done.chips[0])
    assert "Left out 1" in feedback.notices[0]
