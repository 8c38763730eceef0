"""Checks a GPU against the CPU. One that raises no error may still give NaN, or wrong numbers."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..state import Encoded
from .runtimes import Runtime

STEPS = 3  # Of the beam search.
# Several times what half precision was seen to change.
CHANCE_TOLERANCE, EMBEDDING_TOLERANCE, COST_TOLERANCE = 0.05, 0.02, 0.005


def check_against_cpu(gpu: Runtime, cpu: Runtime, inputs: Sequence[np.ndarray]) -> None:
    """Run `Network.forward` and some beam steps on both. Raises `ArithmeticError` if they differ.

    Each step starts from the CPU's state, since rounding may rightly tip the choice of a word.
    """
    ours, wanted = (Encoded.from_outputs(runtime.encode(*inputs)) for runtime in (gpu, cpu))
    require_finite(*map(gpu.to_numpy, ours.state))
    # Tag heads also choose a main thing, which jumps if rounding tips a tag over an even chance.
    chances = np.s_[:, 0] if wanted.probabilities.ndim == 3 else np.s_[:]
    checks = [
        (ours.probabilities[chances], wanted.probabilities[chances], CHANCE_TOLERANCE),
        (ours.embeddings, wanted.embeddings, EMBEDDING_TOLERANCE),
    ]
    state = wanted.state
    for _ in range(STEPS):
        _, cost, *_ = gpu.step(*(gpu.from_numpy(cpu.to_numpy(array)) for array in state))
        state = state.advance(cpu.step)
        checks.append((cost[:, 0], state.cost[:, 0], COST_TOLERANCE))
    for result, reference, tolerance in checks:
        result, reference = gpu.to_numpy(result), cpu.to_numpy(reference)
        require_finite(result)
        if not np.allclose(result, reference, rtol=0.01, atol=tolerance):
            gap = abs(result - reference).max()
            raise ArithmeticError(f"its results differ from the CPU's by {gap:.2g}")


def require_finite(*arrays: np.ndarray) -> None:
    """Raise `ArithmeticError` if any value is NaN or infinite."""
    if not all(np.isfinite(array).all() for array in arrays):
        raise ArithmeticError("its results hold NaN or infinity")
