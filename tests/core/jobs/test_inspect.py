"""The jobs that show the model one chip at a time see the chip that a run would."""

from contextlib import nullcontext

import numpy as np
import pytest
from made import NORTH, WEST, FakeCaptioner, FakeTagger, ground, write_raster
from tilescribe.core.captioning.captioner import Hardware
from tilescribe.core.errors import RasterError
from tilescribe.core.jobs.caption import CaptionRun
from tilescribe.core.jobs.describe import describe
from tilescribe.core.jobs.inspect import inspect_spot, inspect_tile
from tilescribe.core.layer.hits import Hit


@pytest.fixture
def model(backend, monkeypatch):
    model = FakeCaptioner()
    monkeypatch.setattr(backend, "start_captioner", lambda *_: nullcontext(model))
    return model


def test_a_spots_chip_is_centred_on_it(backend, model, raster):
    found = inspect_spot(backend, CaptionRun([raster], model), (WEST + 100, NORTH - 110))
    assert found.bounds.centre == (WEST + 100, NORTH - 110)
    assert np.array_equal(found.chip, ground()[:, 108:332, 88:312].transpose(1, 2, 0))
    with pytest.raises(RasterError, match="outside the imagery"):
        inspect_spot(backend, CaptionRun([raster], model), (0, 0))


def test_a_tile_with_a_gap_is_inspected_as_it_was_captioned(
    backend, model, caption, store, tmp_path
):
    done = caption(write_raster(tmp_path / "collar.tif", ground() * (np.arange(448) < 350)))
    hit = Hit(backend.open_layer(store.path), 1)
    found = inspect_tile(backend, hit, model)
    assert np.array_equal(found.chip, done.chips[1])
    assert found.caption == found.description.caption == hit.caption


def test_images_are_described_in_order_across_batches(backend, model, tmp_path):
    images = [ground(224, 224, seed) for seed in range(3)]
    paths = [str(write_raster(tmp_path / f"{n}.tif", image)) for n, image in enumerate(images)]
    results = list(describe(backend, paths, model, Hardware()))
    assert np.array_equal(model.chips, np.transpose(images, (0, 2, 3, 1)))
    assert [result.image for result in results] == paths
    assert len({result.caption for result in results}) == 3


def test_an_image_of_nothing_is_refused(backend, model, tmp_path):
    empty = write_raster(tmp_path / "empty.tif", 0 * ground(), nodata=0)
    with pytest.raises(RasterError, match="has only NoData"):
        list(describe(backend, [empty], model, Hardware()))


def test_a_spot_has_its_tags_and_their_chances(backend, raster, monkeypatch):
    monkeypatch.setattr(backend, "start_captioner", lambda model, _: nullcontext(model))
    found = inspect_spot(backend, CaptionRun([raster], FakeTagger()), (WEST + 100, NORTH - 110))
    assert found.tag_labels == ["river 80%", "water 80%", "trees 60%"]
