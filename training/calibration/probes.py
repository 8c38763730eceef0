"""Fits the probes of `models.familiarity`. Each is given real ground first, then each outlier."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...models.inference.familiarity import GIST, PIXELS, PIXELS_HIDDEN
from ..optim.lbfgs import minimise

GROUND_WEIGHT = 4.0  # Doubting real ground costs this much more than trusting an outlier.
HIDDEN = 32
CONSTANT = 10.0  # An extra input that carries the bias, so large that it is hardly penalised.


class _Classes:
    """Standardised rows of features, and the class of each."""

    def __init__(self, parts: Sequence[np.ndarray], ground_weight: float = GROUND_WEIGHT) -> None:
        rows = torch.from_numpy(np.concatenate(parts))
        self._mean, self._deviation = rows.mean(0), rows.std(0) + 1e-6
        self.rows = _with_constant((rows - self._mean) / self._deviation)
        self._labels = torch.cat([torch.full((len(it),), kind) for kind, it in enumerate(parts)])
        self._costs = torch.tensor([ground_weight] + [1.0] * (len(parts) - 1))

    def misfit(self, logits: Tensor) -> Tensor:
        return F.cross_entropy(logits, self._labels, self._costs, reduction="sum")

    def first_layer(self, prefix: str, matrix: Tensor) -> dict[str, Tensor]:
        """A matrix over `rows`, as a layer over the features as they came."""
        weight = matrix[:, :-1] / self._deviation
        return _layer(prefix, weight, CONSTANT * matrix[:, -1] - weight @ self._mean)


def gist_probe(
    gists: Sequence[np.ndarray], ground_weight: float = GROUND_WEIGHT
) -> dict[str, Tensor]:
    """A softmax regression."""
    data = _Classes(gists, ground_weight)

    def loss(matrix: Tensor) -> Tensor:
        return data.misfit(data.rows @ matrix.t()) + 5 * matrix.square().sum()

    return data.first_layer(GIST, minimise(loss, torch.zeros(len(gists), data.rows.size(1))))


def pixel_probe(statistics: Sequence[np.ndarray]) -> dict[str, Tensor]:
    """A softmax regression with one hidden layer."""
    data = _Classes(statistics)
    shapes = (HIDDEN, data.rows.size(1)), (len(statistics), HIDDEN + 1)
    sizes = [rows * cols for rows, cols in shapes]

    def matrices(numbers: Tensor) -> list[Tensor]:
        return [part.view(shape) for part, shape in zip(numbers.split(sizes), shapes)]

    def loss(numbers: Tensor) -> Tensor:
        first, last = matrices(numbers)
        logits = _with_constant(F.relu(data.rows @ first.t())) @ last.t()
        return data.misfit(logits) + 3 * numbers.square().sum()

    start = 0.1 * torch.randn(sum(sizes), generator=torch.Generator().manual_seed(0))
    first, last = matrices(minimise(loss, start))
    output = _layer(PIXELS, last[:, :-1], CONSTANT * last[:, -1])
    return data.first_layer(PIXELS_HIDDEN, first) | output


def _with_constant(rows: Tensor) -> Tensor:
    return F.pad(rows, (0, 1), value=CONSTANT)


def _layer(prefix: str, weight: Tensor, bias: Tensor) -> dict[str, Tensor]:
    return {f"{prefix}weight": weight.contiguous(), f"{prefix}bias": bias}
