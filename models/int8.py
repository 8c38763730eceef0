"""A linear layer's weights in integers, which the fast graph takes in place of the stored ones."""

from __future__ import annotations

import numpy as np

# Without VNNI, x86 adds two products in 16 bits, which weights of a full byte would overflow.
TOP_LEVEL = 64
LEVELS, STEPS = ".levels", ".steps"  # After the layer's name.


def in_integers(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an (outputs, inputs) matrix as transposed levels, and the step of each output."""
    steps = abs(weight).max(1).clip(1e-12) / TOP_LEVEL
    return (weight / steps[:, None]).round().astype(np.int8).T.copy(), steps


def with_integer_layers(weights: dict[str, np.ndarray], names: list[str]) -> dict[str, np.ndarray]:
    """Add the levels and the steps that a graph with these `names` asks for."""
    derived: dict[str, np.ndarray] = {}
    for layer in (name.removesuffix(LEVELS) for name in names if name.endswith(LEVELS)):
        derived[layer + LEVELS], derived[layer + STEPS] = in_integers(weights[f"{layer}.weight"])
    return weights | derived
