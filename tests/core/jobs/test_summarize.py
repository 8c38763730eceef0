import pytest
from made import NORTH, WEST, FakeCaptioner, edit
from tilescribe.core.geometry import Area, Bounds
from tilescribe.core.jobs.select import select
from tilescribe.core.jobs.summarize import summarize
from tilescribe.core.layer.selection import Selection

TILE_M2 = 112**2


@pytest.fixture
def areas(backend, store):
    def areas(**selection):
        layer = backend.open_layer(store.path)
        return summarize(select(backend, [layer], Selection(**selection)))[layer]

    return areas


def test_shared_ground_is_counted_once(caption, raster, areas):
    caption(raster, captioner=FakeCaptioner(["a river"]), overlap=0.5, resolutions_m=(0.5, 1.0))
    assert areas() == {"water": pytest.approx(4 * TILE_M2, rel=0.002)}


def test_only_selected_tiles_that_have_a_caption_count(caption, store, raster, areas):
    caption(raster, captioner=FakeCaptioner(["a river", "sand", "sand", "sand"]))
    edit(store, "UPDATE tiles SET caption = NULL, review = 'rejected' WHERE fid = 4")
    assert list(areas().items()) == [
        ("bare", pytest.approx(2 * TILE_M2, rel=0.002)),
        ("water", pytest.approx(TILE_M2, rel=0.002)),
    ]
    corner = Area.of([Bounds(WEST, NORTH - 10, WEST + 10, NORTH).polygon])
    assert areas(area=corner) == {"water": pytest.approx(TILE_M2, rel=0.002)}
