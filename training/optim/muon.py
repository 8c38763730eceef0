"""Muon (Jordan et al. 2024) for 1x1 convolutions that feed a batch norm.

PyTorch's own always works in bfloat16, which takes seconds a step on a CPU that lacks it.
"""

from __future__ import annotations

from collections.abc import Iterable

import torch
from torch import Tensor

from .precision import mixed_precision

MOMENTUM = 0.9
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalised momentum, and keeps each kernel's norm as it is.

    The batch norm ignores that norm, so the learning rate is the share of it that a step moves.
    """

    def __init__(self, kernels: Iterable[Tensor], learning_rate: float) -> None:
        super().__init__(kernels, {"lr": learning_rate})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        """Update every kernel."""
        for group in self.param_groups:
            for kernel in group["params"]:
                momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
                momentum.lerp_(kernel.grad, 1 - MOMENTUM)
                direction = orthogonalise(kernel.grad.lerp(momentum, MOMENTUM).flatten(1))
                norm = kernel.norm()
                kernel -= direction.view_as(kernel) * (
                    group["lr"] * norm / (direction.norm() + 1e-9)
                )
                kernel *= norm / kernel.norm()


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring the matrix's singular values near 1, by five Newton-Schulz iterations."""
    if matrix.size(0) > matrix.size(1):
        return orthogonalise(matrix.t()).t().contiguous()
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-9)
    with mixed_precision(matrix):
        for _ in range(5):
            gram = matrix @ matrix.t()
            polynomial = torch.addmm(gram, gram, gram, beta=b, alpha=c)
            matrix = torch.addmm(matrix, polynomial, matrix, beta=a)
    return matrix.float()
