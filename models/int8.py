"""A linear layer's weights in integers, which the fast graph takes in place of the stored ones."""

from __future__ import annotations

from functools import reduce

import numpy as np

# Without VNNI, x86 adds two products in 16 bits, which weights of a full byte might overflow.
TOP_LEVEL = 96
LEVELS, STEPS = ".levels", ".steps"  # After the layer's name.
# A Hadamard matrix. Turning inputs and weights alike by it leaves their products the same, and
# spreads the few large values that would set the scale (Ashkboos et al. 2024).
ROTATION = reduce(np.kron, [np.array([[1, 1], [1, -1]], np.float32) / 2**0.5] * 5)


def in_integers(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an (outputs, inputs) matrix as transposed levels, and the step of each output."""
    turned = (weight.reshape(-1, len(ROTATION)) @ ROTATION).reshape(weight.shape)
    steps = abs(turned).max(1).clip(1e-12) / TOP_LEVEL
    return (turned / steps[:, None]).round().astype(np.int8).T.copy(), steps


def with_integer_layers(weights: dict[str, np.ndarray], names: list[str]) -> dict[str, np.ndarray]:
    """Add the levels and the steps that a graph with these `names` asks for."""
    derived: dict[str, np.ndarray] = {}
    for layer in (name.removesuffix(LEVELS) for name in names if name.endswith(LEVELS)):
        derived[layer + LEVELS], derived[layer + STEPS] = in_integers(weights[f"{layer}.weight"])
    return weights | derived
