"""Imagery is known by its pixels."""

import numpy as np
import pytest
from made import NORTH, WEST, ground, write_raster
from tilescribe.core.layer.fingerprint import Imagery, fingerprint_of


@pytest.fixture
def imagery(backend, tmp_path):
    def imagery(name, pixels, **options):
        source = backend.open_source(write_raster(tmp_path / name, pixels, **options))
        return Imagery("ortho.tif", fingerprint_of(source))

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
