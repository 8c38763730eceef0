"""Fitting the probes for unfamiliar imagery."""

import numpy as np
from made import ground
from tilescribe.models.inference.familiarity import (
    FEATURES,
    ground_probability,
    layer,
    pixel_statistics,
)
from tilescribe.training.calibration.probes import fit_feature_probe, fit_pixel_probe


def test_fitted_probes_must_both_agree():
    rng = np.random.default_rng(0)
    real = np.stack([ground(224, 224, seed).transpose(1, 2, 0) for seed in range(21)])
    noise = rng.integers(0, 256, real.shape, dtype=np.uint8)
    usual, odd = (rng.normal(centre, 1, (21, 8)).astype(np.float32) for centre in (5, 9))
    probes = fit_feature_probe([usual[1:], odd[1:]])
    probes |= fit_pixel_probe([pixel_statistics(chips[1:]) for chips in (real, noise)])
    chips, features = np.stack([real[0], noise[0], real[0]]), np.stack([usual[0], usual[0], odd[0]])
    assert ground_probability(probes, chips, features).round().tolist() == [1, 0, 0]
    assert ground_probability(layer(probes, FEATURES), chips, features).round().tolist() == [
        1,
        1,
        0,
    ]
