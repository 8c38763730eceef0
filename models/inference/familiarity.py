"""The chance that a chip is a photograph of ground, and not a DEM, cloud, noise or a map.

Two probes must agree. One reads the projected features. The other reads the pixels, because
the encoder is trained to ignore brightness, colour and sharpness, which are what mark a map.
"""

from __future__ import annotations

import numpy as np

Tensors = dict[str, np.ndarray]
FEATURES, PIXELS, PIXELS_HIDDEN = "", "pixels.", "pixels.hidden."  # Prefixes of tensor names.

LATTICE = 32  # Pixels sampled along each side.
LAGS_PX = (1, 2, 6, 24)
QUANTILES = np.array([0.02, 0.25, 0.5, 0.9, 0.99])


def ground_probability(probes: Tensors, chips: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Return each chip's probability of being ground: the lowest that any probe gives."""
    logits = [
        inputs @ probes[f"{prefix}weight"].T + probes[f"{prefix}bias"]
        for prefix, inputs in probe_inputs(probes, chips, features).items()
    ]
    return np.min([softmax(scores)[:, 0] for scores in logits], axis=0)


def probe_inputs(probes: Tensors, chips: np.ndarray, features: np.ndarray) -> Tensors:
    """Compute the input of each probe's last layer, by its prefix. The pixel probe is optional."""
    if f"{PIXELS}weight" not in probes:
        return {FEATURES: features}
    hidden = layer(probes, PIXELS_HIDDEN)
    sums = pixel_statistics(chips) @ hidden["weight"].T + hidden["bias"]
    return {FEATURES: features, PIXELS: sums.clip(0)}


def layer(probes: Tensors, prefix: str) -> Tensors:
    """Return the `weight` and `bias` that are stored under `prefix`."""
    return {name: probes[prefix + name] for name in ("weight", "bias")}


def pixel_statistics(chips: np.ndarray) -> np.ndarray:
    """Return (chips, statistics) quantiles of brightness, of colour and of their local changes."""
    positions = np.linspace(0, chips.shape[1] - 1 - max(LAGS_PX), LATTICE).astype(int)

    def sample(lag: int) -> np.ndarray:
        rgb = chips[:, positions[:, None] + lag, positions + lag].reshape(len(chips), -1, 3)
        return np.moveaxis(rgb, -1, 0).astype(np.int16, order="C")

    here = sample(0)
    changes = [sample(lag) - here for lag in LAGS_PX]
    sizes = [abs(change.sum(0)) for change in changes]  # In brightness.
    sizes += [np.ptp(rgb, axis=0) for rgb in (here, *changes)]  # In colour.
    tones = _quantiles(here.sum(0)) / 255
    return np.hstack([tones, *(np.log(2.0 + _quantiles(size)) for size in sizes)], dtype=np.float32)


def softmax(scores: np.ndarray) -> np.ndarray:
    """Compute the softmax along the last axis."""
    exponentials = np.exp(scores - scores.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


def _quantiles(values: np.ndarray) -> np.ndarray:
    return np.sort(values)[:, (QUANTILES * values.shape[1]).astype(int)]
