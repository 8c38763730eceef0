"""Full-batch minimisation, for models of a few thousand parameters."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor


def minimise(loss: Callable[[Tensor], Tensor], start: Tensor) -> Tensor:
    """Return the local minimum of `loss` that L-BFGS reaches from `start`."""
    point = start.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([point], max_iter=200, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        value = loss(point)
        value.backward()
        return value

    optimizer.step(closure)
    return point.detach()
