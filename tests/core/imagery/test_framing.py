"""The chips that cover a feature, and the pixels that they take from it."""

import numpy as np
import pytest
from made import write_raster
from tilescribe.core.geometry import Bounds
from tilescribe.core.imagery.framing import USUAL_MAX_CHIPS, Scale
from tilescribe.core.imagery.image import MaskedImage
from tilescribe.core.imagery.infill import isolate, read_feature
from tilescribe.core.imagery.mosaic import Sheet, window_of
from tilescribe.core.imagery.rendering import Rendering
from tilescribe.core.imagery.stencil import Stencil
from tilescribe.core.shapes import POLYGON, Shape

EVERYWHERE = Bounds(-1e6, -1e6, 1e6, 1e6)
SCALE = Scale((1, 1), 224, usual_m=0.5, suited_m=(0.3, 2), is_fixed=False)


def star(rng, radius):
    angles = np.sort(rng.uniform(0, 2 * np.pi, 12))[:: rng.choice([-1, 1])]
    points = np.c_[np.cos(angles), np.sin(angles)] * rng.uniform(radius / 3, radius, (12, 1))
    return Shape(POLYGON, [[np.vstack([points, points[:1]])]])


@pytest.mark.parametrize("seed", range(8))
def test_a_features_frames_count_all_its_ground_once(seed):
    rng = np.random.default_rng(seed)
    shape, area = star(rng, rng.uniform(30, 400)), 0
    for bounds, cell, stencil, _ in SCALE.frames(shape, 0.5, EVERYWHERE):
        assert (bounds.width, bounds.height) == pytest.approx((112, 112))
        area += stencil.flags(bounds, 224)[window_of(cell, bounds, (224, 224))].sum() / 4
    assert area == pytest.approx(Stencil.of(shape).area, rel=0.02)


@pytest.mark.parametrize(
    ("side_m", "resolution_m", "chips"),
    [(10, 0.3, 1), (168, 0.75, 1), (300, 0.5, 9), (1792, 1, USUAL_MAX_CHIPS), (4480, 2, 100)],
)
def test_the_scale_suits_the_feature_and_the_model(side_m, resolution_m, chips):
    square = Shape.of(Bounds(0, 0, side_m, side_m).polygon)
    assert SCALE.resolution_for(square, EVERYWHERE) == resolution_m
    assert len(list(SCALE.frames(square, resolution_m, EVERYWHERE))) == chips


@pytest.mark.parametrize(
    ("colour", "side_m", "shown_m"),
    [((70, 110, 60), 40, 40), ((150, 150, 160), 40, 46), ((70, 110, 60), 6, 19)],
)
def test_only_roofs_and_small_features_get_a_margin(backend, tmp_path, colour, side_m, shown_m):
    pixels = np.full((224, 224, 3), colour, np.uint8).transpose(2, 0, 1).copy()
    source = backend.open_source(write_raster(tmp_path / "plain.tif", pixels))
    square = Shape.of(source.info.bounds.grown((side_m - 112) / 2).polygon)
    (frame,) = SCALE.frames(square, 0.5, source.info.bounds)
    image, _ = read_feature([Sheet(source, Rendering((1, 2, 3)))], frame, 224)
    assert np.sqrt(image.valid.sum()) / 2 == pytest.approx(shown_m, abs=0.5)


def test_holes_are_outside_and_overlapping_parts_inside():
    outline, hole, other = (
        np.array(Bounds(*edges).polygon.rings[0])
        for edges in ((0, 0, 3, 3), (1, 1, 2, 2), (2, 2, 4, 4))
    )
    stencil = Stencil.of(Shape(POLYGON, [[outline, hole], [other[::-1]]]))
    flags = stencil.flags(Bounds(0, 0, 4, 4), 4)
    assert flags.tolist() == [[0, 0, 1, 1], [1, 1, 1, 1], [1, 0, 1, 0], [1, 1, 1, 0]]


@pytest.mark.parametrize("seed", range(4))
def test_a_chip_holds_the_feature_unchanged_and_nothing_else(seed):
    rng = np.random.default_rng(seed)
    kept = Stencil.of(star(rng, 100)).flags(Bounds(-112, -112, 112, 112), 224)
    pixels = np.where(kept[..., None], rng.integers(100, 200, (224, 224, 3)), 0)
    chip = isolate(MaskedImage(pixels.transpose(2, 0, 1), kept))
    assert np.array_equal(chip[kept], pixels[kept])
    assert chip.min() >= 100
