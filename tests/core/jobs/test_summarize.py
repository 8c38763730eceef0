import pytest
from made import NORTH, WEST, FakeCaptioner, edit
from tilescribe.core.geometry import Area, Bounds, Polygon
from tilescribe.core.jobs.select import select
from tilescribe.core.jobs.summarize import area_by_theme
from tilescribe.core.layer.selection import Selection

TILE_M2 = 112**2


@pytest.fixture
def areas(backend, store):
    def areas(**selection):
        layer = backend.open_layer(store.path)
        return area_by_theme(select(backend, [layer], Selection(**selection)))[layer]

    return areas


def test_shared_ground_is_counted_once(caption, raster, areas):
    caption(raster, captioner=FakeCaptioner(["a river"]), overlap=0.5, resolutions_m=(0.5, 1.0))
    assert areas() == {"water": pytest.approx(4 * TILE_M2, rel=0.002)}


def test_the_verdicts_give_the_themes(caption, store, raster, areas):
    caption(raster, captioner=FakeCaptioner(["a river"]))
    edit(store, "UPDATE tiles SET caption = 'no river, only trees' WHERE fid = 2")
    edit(store, "UPDATE tiles SET caption = 'a dam' WHERE fid = 3")
    edit(store, "UPDATE tiles SET caption = NULL, review = 'rejected' WHERE fid = 4")
    themes = "water", "forest", "no theme", "no caption"
    assert areas() == pytest.approx(dict.fromkeys(themes, TILE_M2), rel=0.002)


def test_only_the_ground_within_the_area_counts(caption, raster, areas):
    caption(raster, captioner=FakeCaptioner(["a river", "sand", "sand", "sand"]))
    strip = Bounds(WEST - 50, NORTH - 10, WEST + 120, NORTH + 50).polygon
    inside_it = Bounds(WEST + 5, NORTH - 9, WEST + 115, NORTH).polygon
    found = areas(area=Area.of([strip, inside_it]))
    assert found == pytest.approx({"water": 1120, "bare": 80}, rel=0.002)
    half = Polygon((((WEST, NORTH), (WEST, NORTH - 224), (WEST + 224, NORTH), (WEST, NORTH)),))
    found = areas(area=Area.of([half]))
    assert found == pytest.approx({"water": TILE_M2, "bare": TILE_M2}, rel=0.002)
