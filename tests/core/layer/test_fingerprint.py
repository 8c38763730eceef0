"""Imagery is known by its pixels."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from made import NORTH, WEST, ground, write_raster
from tilescribe.core.layer.fingerprint import Imagery, fingerprint_of
from tilescribe.core.layer.miniature import MAX_RUN_PX, miniatures_of


@pytest.fixture
def imagery(backend, tmp_path):
    def imagery(name, pixels, **options):
        source = backend.open_source(write_raster(tmp_path / name, pixels, **options))
        return Imagery("ortho.tif", fingerprint_of(source), *miniatures_of([source]))

    return imagery


def test_every_backend_measures_the_same_windows(imagery):
    pixels, starts = ground(448, 448), (48, 144, 240, 336)
    means = [pixels[:, y : y + 64, x : x + 64].mean() for y in starts for x in starts]
    assert imagery("a.tif", pixels).fingerprint == tuple(float(f"{mean:.4g}") for mean in means)


def test_noise_and_a_corrected_crs_leave_an_image_the_same(imagery):
    noisy = (ground() + np.random.default_rng(0).integers(-5, 6, (3, 448, 448))).astype("u1")
    assert imagery("a.tif", ground()).is_same(imagery("b.tif", noisy, crs="EPSG:32632"))


@pytest.mark.parametrize(
    "other",
    [ground(seed=1), ground() + 8, np.where(np.arange(448) < 300, ground(), ground(seed=1))],
    ids=["other ground", "brighter", "flown again in part"],
)
def test_another_date_is_another_image(imagery, other):
    assert not imagery("a.tif", ground()).is_same(imagery("b.tif", other))


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("roof", [0, 230])
def test_one_new_building_between_the_windows_makes_another_image(imagery, dtype, roof):
    pixels = ground(448, 1100).astype(dtype)
    before = imagery("a.tif", pixels)
    pixels[:, 400:445, 1050:1095] = roof
    after = imagery("b.tif", pixels)
    assert before.fingerprint == after.fingerprint
    assert not before.is_same(after)


def test_holes_that_are_filled_or_declared_leave_an_image_the_same(imagery):
    holed = ground()
    holed[:, 380:, :100] = 0
    holed[:, :40, 400:] = 255
    filled = np.where(holed == 0, ground(), holed)
    before = replace(imagery("a.tif", holed), fingerprint=())
    assert before.is_same(replace(imagery("b.tif", filled), name="b.tif"))
    assert before.is_same(replace(imagery("c.tif", holed, nodata=255), name="c.tif"))


def test_huge_and_remote_rasters_are_not_read_whole(backend, raster):
    small = backend.open_source(raster)
    huge = SimpleNamespace(info=replace(small.info, shape=(MAX_RUN_PX // 1000 + 1, 1000)))
    far = SimpleNamespace(info=replace(small.info, shape=(3000, 3000), address="https://a.org/b"))
    assert [*map(bool, miniatures_of([huge, far, small]))] == [False, False, True]


def test_a_strip_along_the_edge_of_a_blank_raster_is_enough(imagery):
    strip = np.arange(1000)[:, None] < 60
    first, second = (imagery(f"{n}.tif", ground(1000, 300, n) * strip) for n in range(2))
    assert first.is_same(first)
    assert not first.is_same(second)
    assert not first.is_same(imagery("blank.tif", 0 * ground(1000, 300)))


def test_a_turned_raster_has_a_fingerprint_that_a_shift_of_a_pixel_keeps(imagery):
    first, second = (
        imagery(f"{n}.tif", np.roll(ground(), n, 2), transform=(WEST, 0.4, 0.3, NORTH, 0.3, -0.4))
        for n in range(2)
    )
    assert first.is_same(second)


def test_without_a_fingerprint_the_name_decides(imagery):
    known = imagery("a.tif", ground())
    assert known.is_same(Imagery("ortho.tif"))
    assert not known.is_same(Imagery("other.tif"))
