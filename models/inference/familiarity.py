"""The chance that a chip is a photograph of ground, and not a DEM, cloud, noise or a map.

Two probes must agree. One reads the network's gist. The other reads the pixels, because the
encoder is trained to ignore brightness, colour and sharpness, which are what give a map away.
"""

from __future__ import annotations

import numpy as np

from .confidence import familiarity

Tensors = dict[str, np.ndarray]
GIST, PIXELS, PIXELS_HIDDEN = "", "pixels.", "pixels.hidden."  # Prefixes of a weight and a bias.

LATTICE = 32  # Pixels sampled along each side.
LAGS_PX = (1, 2, 6, 24)
QUANTILES = np.array([0.02, 0.25, 0.5, 0.9, 0.99])


def ground_chance(probes: Tensors, chips: np.ndarray, gist: np.ndarray) -> np.ndarray:
    """The lowest chance that any probe gives."""
    inputs = probe_inputs(probes, chips, gist).items()
    return np.min([familiarity(it, layer(probes, prefix)) for prefix, it in inputs], axis=0)


def probe_inputs(probes: Tensors, chips: np.ndarray, gist: np.ndarray) -> Tensors:
    """What each probe's last layer reads, by its prefix. The probe of pixels is optional."""
    if f"{PIXELS}weight" not in probes:
        return {GIST: gist}
    hidden = layer(probes, PIXELS_HIDDEN)
    sums = pixel_statistics(chips) @ hidden["weight"].T + hidden["bias"]
    return {GIST: gist, PIXELS: sums.clip(0)}


def layer(probes: Tensors, prefix: str) -> Tensors:
    """One layer's `weight` and `bias`."""
    return {name: probes[prefix + name] for name in ("weight", "bias")}


def pixel_statistics(chips: np.ndarray) -> np.ndarray:
    """A row for each (side, side, 3) chip: its tones, and how they change with distance."""
    places = np.linspace(0, chips.shape[1] - 1 - max(LAGS_PX), LATTICE).astype(int)

    def sample(lag: int) -> np.ndarray:
        rgb = chips[:, places[:, None] + lag, places + lag].reshape(len(chips), -1, 3)
        return np.moveaxis(rgb, -1, 0).astype(np.int16, order="C")

    here = sample(0)
    changes = [sample(lag) - here for lag in LAGS_PX]
    sizes = [abs(it.sum(0)) for it in changes] + [np.ptp(it, axis=0) for it in (here, *changes)]
    tones = _quantiles(here.sum(0)) / 255
    return np.hstack([tones, *(np.log(2.0 + _quantiles(it)) for it in sizes)], dtype=np.float32)


def _quantiles(values: np.ndarray) -> np.ndarray:
    return np.sort(values)[:, (QUANTILES * values.shape[1]).astype(int)]
