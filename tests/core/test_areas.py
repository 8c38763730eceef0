"""An area picks the same tiles in whatever CRS, and with however few corners, it was drawn."""

import math

import numpy as np
import pytest
from made import NORTH, UTM, WEST, column, ground, write_raster
from tilescribe.core import geometry
from tilescribe.core.errors import RasterError
from tilescribe.core.geometry import WGS84, Area, Bounds, Polygon, wrap_longitudes
from tilescribe.core.jobs.select import select
from tilescribe.core.layer.selection import Selection

MERCATOR, HALF_WORLD_M = "EPSG:3857", math.pi * 6_378_137
ALL, WESTERN, EASTERN = (
    [(row, col) for row in (0, 1) for col in cols] for cols in [(0, 1), (0,), (1,)]
)


def boxes(*rectangles, crs=WGS84):
    return Area.of([Bounds(*rectangle).polygon for rectangle in rectangles], crs)


@pytest.fixture
def picked(backend, caption, store):
    """The rows and columns that captioning takes within an area. Search must agree."""

    def picked(raster, area):
        caption(raster)
        hits = select(backend, [backend.open_layer(store.path)], Selection(area=area))
        found = sorted((hit.record.row, hit.record.col) for hit in hits)
        store.path = store.path.with_name("within.gpkg")
        caption(raster, area=area)
        assert sorted(zip(column(store, "row"), column(store, "col"))) == found
        return found

    return picked


def test_a_long_parallel_bends(backend, picked, raster):
    ((_, latitude),) = backend.toolkit.reproject([(WEST, NORTH - 100)], UTM, WGS84)
    assert picked(raster, boxes((10, latitude, 20, 50))) == [(0, 0), (0, 1)]


def test_the_whole_world_holds_every_tile(picked, raster):
    assert picked(raster, boxes((-180, -90, 180, 90))) == ALL


def test_a_hole_in_a_wide_area_holds_none(caption, raster):
    rings = [*Bounds(-170, -80, 170, 80).polygon.rings, *Bounds(14, 44, 16, 46).polygon.rings]
    with pytest.raises(RasterError, match=r"lies outside scene\.tif"):
        caption(raster, area=Area.of([Polygon(rings)], WGS84))


@pytest.mark.parametrize(
    ("crs", "transform"),
    [
        (WGS84, (179.999, 4.5e-6, 0, 0.001, 0, -4.5e-6)),
        (WGS84, (-180.001, 4.5e-6, 0, 0.001, 0, -4.5e-6)),
        ("EPSG:32660", (833_866, 0.5, 0, 300, 0, -0.5)),
        (MERCATOR, (HALF_WORLD_M - 112, 0.5, 0, 300, 0, -0.5)),
    ],
    ids=["past 180", "before -180", "UTM", "Mercator"],
)
@pytest.mark.parametrize(
    ("area", "wanted"),
    [
        (boxes((170, -5, 179.9995, 5)), WESTERN),
        (boxes((-179.9995, -5, -170, 5)), EASTERN),
        (boxes((180.0005, -5, 190, 5)), EASTERN),
        (boxes((170, -5, 180, 5), (-180, -5, -170, 5)), ALL),
        (boxes((-HALF_WORLD_M + 50, -5e5, -1.9e7, 5e5), crs=MERCATOR), EASTERN),
    ],
    ids=["west", "east", "east counted on", "split", "east in Mercator"],
)
def test_longitudes_meet_across_the_antimeridian(picked, tmp_path, crs, transform, area, wanted):
    assert picked(write_raster(tmp_path / "isle.tif", ground(), crs, transform), area) == wanted


def test_a_raster_that_counts_to_360_meets_an_extent_that_does_not(picked, tmp_path):
    raster = write_raster(tmp_path / "isle.tif", ground(), WGS84, (200, 4.5e-6, 0, 1, 0, -4.5e-6))
    assert picked(raster, boxes((-161, 0, -159.9995, 2), crs="")) == WESTERN


def test_an_area_around_the_pole_holds_a_raster_on_it(picked, tmp_path):
    raster = write_raster(tmp_path / "pole.tif", ground(), "EPSG:3031", (-99, 0.5, 0, 99, 0, -0.5))
    assert picked(raster, boxes((-180, -90, 180, -80))) == ALL


def test_the_digest_is_that_of_the_moved_corners(backend):
    """Layers of format 1 hold it, and are resumed by it."""
    area = boxes((14, 44, 16, 46))
    ring = backend.toolkit.reproject(area.bounds.polygon.rings[0], WGS84, UTM)
    assert area.in_crs(UTM, backend.toolkit.reproject).digest == Area.of([Polygon([ring])]).digest


def test_an_open_ring_is_closed_and_an_empty_one_is_nothing():
    (ring,) = Bounds(0, 0, 4, 4).polygon.rings
    area = Area.of([Polygon([[]]), Polygon([ring[:-1]])])
    assert np.array_equal(area.edges, Area.of([Polygon([ring])]).edges)


def test_an_area_past_the_limit_or_past_all_numbers_is_refused(monkeypatch):
    with pytest.raises(RasterError, match="no finite number"):
        boxes((0, 0, math.inf, 1))
    monkeypatch.setattr(geometry, "MAX_AREA_VERTICES", 7)
    with pytest.raises(RasterError, match="limit of 7 vertices"):
        boxes((0, 0, 1, 1), (2, 2, 3, 3))


def test_wrapped_longitudes_stay_together():
    assert wrap_longitudes([(202, 1), (203, 2)]) == [(-158, 1), (-157, 2)]
    assert wrap_longitudes([(179, 1), (-179, 2)]) == [(179, 1), (181, 2)]
