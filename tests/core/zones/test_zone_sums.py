"""The figures of a summary."""

import numpy as np
import pytest
from made import HALF_METRE, NORTH, WEST, FakeCaptioner, FakeTagger, edit, ground, write_raster
from tilescribe.core.errors import CrsError, QueryError, StoreError
from tilescribe.core.geometry import WGS84, Bounds, Polygon
from tilescribe.core.jobs.collect import Changes, save
from tilescribe.core.jobs.summarize import summarize
from tilescribe.core.layer.record import Record
from tilescribe.core.shapes import Shape
from tilescribe.core.zones.subjects import Subjects
from zoned import TRUE_M2, box, in_degrees, polygons, ring, zones

TILE_M2 = 112**2 * TRUE_M2


@pytest.fixture
def sums(backend, store):
    return lambda given=None: summarize(backend, backend.open_layer(store.path), given)


def shares(zone):
    return {name[6:]: share for name, share in zone.items() if name.startswith("share_") and share}


def test_parts_of_tiles_count_by_area(caption, raster, sums):
    caption(raster, captioner=FakeTagger())  # Water and houses; flats and cloud.
    holed = polygons([box(0, 0, 224, 112), box(0, 0, 56, 112)[::-1]], box(300, 0, 356, 112))
    summary = sums(zones(ring((0, 0), (224, 0), (0, 224)), holed, box(900, 0, 910, 10), None))
    triangle, holed, outside, empty = summary
    assert shares(triangle) == pytest.approx({"water": 0.5, "residential": 0.5}, abs=1e-5)
    assert triangle["area_m2"] == pytest.approx(2 * TILE_M2, rel=1e-5)
    assert triangle["tag_trees_share"] == pytest.approx(0.5 * 0.6 + 0.25 * 0.8, abs=1e-5)
    assert triangle["tag_trees_count"] == pytest.approx(0.6 + 0.5 * 0.8)
    expected = {"water": 0.25, "residential": 0.5, "no_caption": 0.25}
    assert shares(holed) == pytest.approx(expected, abs=1e-5)
    assert (holed["tile_count"], holed["main_theme"]) == (1.5, "residential")
    assert (shares(outside), outside["area_m2"]) == ({"no_caption": 1}, pytest.approx(100, 1e-3))
    assert (empty["area_m2"], empty["share_water"]) == (0, None)
    assert summary.total["area_m2"] == pytest.approx(3 * TILE_M2 + 100 * TRUE_M2, rel=1e-5)
    assert "no shares: 1 of the zones" in str(summary)


def test_zones_in_another_crs_and_larger_than_it(backend, caption, raster, sums):
    caption(raster, captioner=FakeCaptioner(["a river", "sand"]))
    (strip,) = sums(in_degrees(backend, box(56, 0, 224, 224)))
    assert shares(strip) == pytest.approx({"water": 1 / 3, "bare": 2 / 3}, abs=1e-5)
    assert strip["area_m2"] == pytest.approx(3 * TILE_M2, rel=1e-5)
    boxes = Bounds(-180, -90, 180, 90), Bounds(-170, -50, -160, -40)
    world, antipodes = sums(zones(*(Shape.of(each.polygon) for each in boxes), crs=WGS84))
    assert (world["area_m2"], world["tile_count"]) == (pytest.approx(510_065_621.7e6, rel=1e-9), 4)
    assert shares(antipodes) == {"no_caption": 1}
    with pytest.raises(CrsError, match="wrong CRS"):
        sums(zones(box(0, 0, 9, 9), crs=WGS84))


@pytest.mark.parametrize(
    ("crs", "transform", "area_m2"),
    [  # The areas are pyproj's, by Karney's geodesics.
        (WGS84, (179.998, 9e-6, 0, 60, 0, -4.5e-6), 50_534.91),
        ("EPSG:3857", (0, 1, 0, 8_400_000, 0, -1), 50_343.85),
    ],
)
def test_areas_are_true_in_degrees_and_web_mercator(
    caption, sums, tmp_path, crs, transform, area_m2
):
    caption(write_raster(tmp_path / "north.tif", ground(), crs, transform))
    (whole,) = sums()
    assert (whole["area_m2"], shares(whole)) == (pytest.approx(area_m2, rel=1e-5), {"bare": 1})
    wider = Bounds(-180, 59, 0, 61) if crs == WGS84 else Bounds(-1, 59, 1, 61)
    summary = sums(zones(Shape.of(wider.polygon), crs=WGS84))
    inside = 1 - 0.002 / (448 * 9e-6) if crs == WGS84 else 1  # The part east of 180 degrees.
    assert summary.overlay.together.areas_m2.sum() == pytest.approx(inside * area_m2, rel=1e-5)


def test_ground_counts_once_under_overlap_resolutions_and_sheets(caption, sums, tmp_path, store):
    (tmp_path / "sheets").mkdir()
    for name, east in (("a", 0), ("b", 150)):
        place = WEST + east, *HALF_METRE[1:]
        write_raster(tmp_path / f"sheets/{name}.tif", ground(seed=east), transform=place)
    caption(tmp_path / "sheets", overlap=0.5, resolutions_m=(0.5, 1.0))
    edit(store, "UPDATE tiles SET caption = 'a river' WHERE source = 'b.tif'")
    edit(store, "UPDATE tiles SET caption = 'woods' WHERE resolution_m > 0.9")
    (whole,) = sums()
    assert whole["area_m2"] == pytest.approx(374 * 224 * TRUE_M2, rel=1e-5)
    assert shares(whole) == pytest.approx({"bare": 224 / 374, "water": 150 / 374}, abs=1e-5)
    assert whole["tile_count"] == pytest.approx(374 * 224 / 112**2, abs=1e-3)
    # Its neighbours take over most of a missing tile's ground, and the coarse grid the rest.
    edit(store, "DELETE FROM tiles WHERE source = 'a.tif' AND resolution_m < 0.9 AND row + col = 0")
    assert shares(sums()[0])["forest"] == pytest.approx(56**2 / (374 * 224), abs=1e-5)
    assert "no_caption" not in shares(sums()[0])


@pytest.mark.parametrize("seed", range(3))
def test_random_zones_agree_with_a_count_of_points(backend, caption, sums, store, raster, seed):
    caption(raster, captioner=FakeCaptioner(["a river", "sand"]), overlap=0.6)
    edit(store, f"DELETE FROM tiles WHERE (fid * 7 + {seed}) % 11 < 6")
    layer, random = backend.open_layer(store.path), np.random.RandomState(seed)
    corners = ring(*random.uniform(-30, 250, (5, 2)))  # It may cross itself.
    x, y = np.mgrid[-30:250:0.5, -30:250:0.5].reshape(2, -1, 1) + 0.25
    x, y, (x0, y0), (x1, y1) = WEST + x, NORTH - y, corners[:-1].T, corners[1:].T
    inside = (((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))).sum(1) % 2 == 1
    west, south, east, north = layer.bounds.T
    covered = ((west < x) & (x < east) & (south < y) & (y < north)).any(1)
    (zone,) = sums(zones(corners))
    assert zone["area_m2"] == pytest.approx(inside.sum() / 4, rel=0.005)
    assert zone["share_no_caption"] == pytest.approx(1 - covered[inside].mean(), abs=0.003)


def test_verdicts_drawn_tiles_and_collections_count(backend, caption, raster, store, sums):
    caption(raster, captioner=FakeTagger())
    edit(store, "UPDATE tiles SET review = 'rejected' WHERE fid = 2")
    edit(store, "UPDATE tiles SET caption = 'woods' WHERE fid = 3")
    edit(store, "UPDATE tiles SET caption = NULL, model_caption = NULL WHERE fid = 4")
    plot = Polygon([ring((0, 0), (112, 0), (0, 112)).tolist()])
    store.append([Record(plot.bounds, outline=plot, caption="houses")])
    layer = backend.open_layer(store.path)
    ids = tuple(layer.columns["tile_id"])
    save(backend, layer, "Old oaks!", Changes(query="trees", yes=ids[2:3], no=ids[:1]))
    whole, south = sums(zones(box(0, 0, 224, 224), box(0, 112, 224, 224)))
    expected = {"water": 1 / 8, "residential": 1 / 8, "forest": 1 / 4, "no_caption": 1 / 2}
    assert shares(whole) == pytest.approx(expected, abs=1e-5)
    assert whole["tag_trees_count"] == pytest.approx(1 + 0.6 / 2)
    assert south["collection_old_oaks_share"] == pytest.approx(0.5, abs=1e-5)
    assert south["collection_old_oaks_count"] == 1


def test_overlapping_features_share_their_ground_and_keep_their_count(
    backend, caption, raster, store, sums, tmp_path
):
    shapes = [polygons(box(0, 0, 200, 100)), polygons(ring((0, 0), (100, 0), (0, 100)))]
    caption(raster, captioner=FakeTagger(), features=zones(*shapes))
    whole, east = sums(zones(box(0, 0, 200, 100), box(100, 0, 200, 100)))
    assert (whole["tile_count"], east["tile_count"]) == (2, 0.5)
    assert sorted(shares(whole).values()) == pytest.approx([0.25, 0.75], abs=1e-5)


def test_zones_that_cannot_be_placed_are_refused(caption, raster, sums):
    caption(raster)
    assert sums(zones(box(0, 0, 9, 9), crs=""))[0]["share_bare"] == 1
    with pytest.raises(CrsError, match="has no CRS"):
        sums(zones(box(900, 0, 909, 9), crs=""))
    with pytest.raises(StoreError, match="no polygons"):
        sums(zones(Shape("Point", [[np.ones((1, 2))]])))
    with pytest.raises(StoreError, match="no finite number"):
        sums(zones(ring((0, 0), (np.inf, 0), (0, 9))))


def test_a_subject_is_found_however_it_is_typed(backend, caption, raster, store):
    caption(raster, captioner=FakeTagger())
    subjects = Subjects(backend.open_layer(store.path), {"Car parks": None})
    typed = {"water": "tag:water", "Theme: Water": "theme:water", "woods": "tag:trees"}
    typed |= {"forest": "theme:forest", "car park": "collection:Car parks"}
    assert {text: str(subjects.find(text)) for text in typed} == typed
    with pytest.raises(QueryError, match="no tag, theme or collection"):
        subjects.find("unicorns")
