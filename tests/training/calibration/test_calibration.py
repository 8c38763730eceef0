"""Chances, confidence and the flag for unfamiliar imagery, fitted afresh to the bundled model."""

from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
import torch
from tilescribe.models.folder import ModelFolder
from tilescribe.models.inference.familiarity import ground_probability
from tilescribe.models.inference.readers import confidence
from tilescribe.models.inference.runtime_torch import load_network
from tilescribe.models.inference.weights import load_weights
from tilescribe.training.calibration.calibrate import MIN_IMAGES, calibrate, platt
from tilescribe.training.calibration.outliers import noise
from tilescribe.training.calibration.unfamiliar import fit_probes
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import load_pixels
from tilescribe.training.data.views import FrozenEncoder
from tilescribe.training.stages.encoder import encode

MODEL = ModelFolder.find()


@pytest.fixture
def network():
    return load_network(MODEL, load_weights(MODEL))


@pytest.fixture
def frozen(network, tmp_path):
    return FrozenEncoder(network.encoder, tmp_path / "features")


@pytest.fixture(scope="module")
def held_out(data):
    return [example for example in read_examples(data / "grid") if example.split == "val"]


@pytest.mark.slow
@torch.no_grad()
def test_the_probes_flag_noise_and_not_ground(network, frozen, held_out):
    with torch.enable_grad():
        probes = fit_probes(network, frozen, held_out[1::10], held_out[::8], [])
    rng = np.random.default_rng(7)
    chips = np.stack([*load_pixels(held_out[3::30], 224), *(noise(rng) for _ in range(6))])
    features = encode(network.encoder, torch.tensor(chips).permute(0, 3, 1, 2).float())
    encoded = network.from_features(features, torch.zeros(len(chips), dtype=torch.long))
    ground = ground_probability(probes, chips, encoded.projected_features.numpy()) > 0.5
    assert ground[:10].mean() > 0.8
    assert ground[10:].mean() < 0.2  # These probes have seen only 30 tiles.


@pytest.mark.slow
def test_a_model_that_always_misses_the_main_thing_loses_its_confidence(network, frozen, held_out):
    unseen = cycle(["quarry", "golf", "turbine", "cemetery", "airport", "snow", "tanks", "pier"])
    mislabelled = [replace(e, tags=(next(unseen), *e.tags)) for e in held_out[::7]]
    assert confidence(1, calibrate(network, MODEL.spec, frozen, mislabelled).calibration) < 0.2


@pytest.mark.slow
def test_only_a_tag_that_was_seen_is_offered_as_calibrated(network, frozen, held_out):
    mislabelled = [replace(e, tags=("quarry",), maybe=()) for e in held_out[::7]]
    spec = calibrate(network, MODEL.spec, frozen, mislabelled)
    assert [tag.name for tag in spec.tags if tag.calibrated] == ["quarry"]
    intercepts = dict(zip((tag.name for tag in spec.tags), network.heads.intercept))
    assert max(intercepts, key=intercepts.get) == "quarry"


def test_with_too_few_images_no_tag_is_offered_as_calibrated(network, frozen, held_out):
    spec = calibrate(network, MODEL.spec, frozen, held_out[: MIN_IMAGES - 1])
    assert not any(tag.calibrated for tag in spec.tags)


def test_platt_scaling_recovers_the_true_chances_and_lends_them_to_a_column_with_no_samples():
    torch.manual_seed(0)
    logits, known = 2 * torch.randn(5000, 4), torch.tensor([1.0, 1, 1, 0]).expand(5000, 4)
    truth = (0.5 * logits + torch.tensor([-1.5, -1, -0.5, -1])).sigmoid()
    slope, intercept = platt(logits, truth.bernoulli(), known)
    assert (slope * logits + intercept).sigmoid().numpy() == pytest.approx(truth.numpy(), abs=0.05)
