"""Confidence and the flag for unfamiliar imagery, fitted afresh to the bundled model."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from tilescribe.core.layer.schema import UNFAMILIAR
from tilescribe.models.folder import FAMILIARITY_FILE, ModelFolder
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.models.inference.confidence import calibrated
from tilescribe.training.calibration.calibrate import MIN_IMAGES, _platt, calibrate
from tilescribe.training.calibration.outliers import noise
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import load_pixels


@pytest.fixture
def model(tmp_path):
    folder = shutil.copytree(ModelFolder.find().path, tmp_path / "model")
    (folder / FAMILIARITY_FILE).unlink()
    return ModelFolder.find(str(folder))


@pytest.fixture(scope="module")
def held_out(data):
    return [example for example in read_examples(data / "ucm") if example.split == "val"]


@pytest.mark.slow
def test_a_calibrated_model_flags_noise_and_not_ground(model, held_out):
    calibrate(model, held_out[::5])
    captioner, rng = LocalCaptioner(ModelFolder.find(str(model.path))), np.random.default_rng(7)
    ground = captioner.describe(load_pixels(held_out[2::20], 224))
    static = captioner.describe(np.stack([noise(rng) for _ in range(6)]))
    assert np.mean([said.theme == UNFAMILIAR for said in ground]) < 0.2
    assert np.mean([said.theme == UNFAMILIAR for said in static]) > 0.8


@pytest.mark.slow
def test_a_model_that_is_always_wrong_loses_its_confidence(model, held_out):
    forests = [example for example in held_out if example.label == "forest"]
    mislabelled = [
        replace(example, label="airplane") for example in (forests * MIN_IMAGES)[:MIN_IMAGES]
    ]
    calibrate(model, mislabelled)
    captioner = LocalCaptioner(ModelFolder.find(str(model.path)))
    assert max(said.confidence for said in captioner.describe(load_pixels(forests, 224))) < 0.3


@pytest.mark.slow
def test_too_few_images_leave_a_model_as_it_is(model, held_out):
    assert calibrate(model, held_out[: MIN_IMAGES - 1]) is model
    assert not (model.path / FAMILIARITY_FILE).exists()


def test_platt_scaling_recovers_the_true_probabilities():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 2, 5000)
    truth = 1 / (1 + np.exp(1 - 0.5 * log_odds))
    fitted = _platt(log_odds, rng.random(5000) < truth)
    assert calibrated(log_odds, fitted) == pytest.approx(truth, abs=0.03)
