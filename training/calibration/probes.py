"""Fits the probes of `models.inference.familiarity`.

Each takes a (samples, features) array for each class: real ground first, then each kind of outlier.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...models.inference.familiarity import FEATURES, PIXELS, PIXELS_HIDDEN, Tensors
from ..optim.lbfgs import minimise

GROUND_WEIGHT = 4.0  # The class weight of real ground. Each kind of outlier has 1.
HIDDEN = 32
CONSTANT = 10.0  # An extra input that carries the bias, so large that it is hardly penalised.


class _LabelledRows:
    """Standardised rows of features, and the class of each."""

    def __init__(self, parts: Sequence[np.ndarray]) -> None:
        rows = torch.from_numpy(np.concatenate(parts))
        self._mean, self._deviation = rows.mean(0), rows.std(0) + 1e-6
        self.rows = _with_constant((rows - self._mean) / self._deviation)
        self._labels = torch.cat(
            [torch.full((len(part),), kind) for kind, part in enumerate(parts)]
        )
        self._class_weights = torch.tensor([GROUND_WEIGHT] + [1.0] * (len(parts) - 1))

    def cross_entropy(self, logits: Tensor) -> Tensor:
        return F.cross_entropy(logits, self._labels, self._class_weights, reduction="sum")

    def first_layer(self, prefix: str, matrix: Tensor) -> Tensors:
        """Fold the standardisation into `matrix`, and return a layer over the raw features."""
        weight = matrix[:, :-1] / self._deviation
        return _layer(prefix, weight, CONSTANT * matrix[:, -1] - weight @ self._mean)


def fit_feature_probe(features: Sequence[np.ndarray]) -> Tensors:
    """Fit a softmax regression on projected features, and return its tensors by name."""
    data = _LabelledRows(features)

    def loss(matrix: Tensor) -> Tensor:
        return data.cross_entropy(data.rows @ matrix.t()) + 5 * matrix.square().sum()

    return data.first_layer(FEATURES, minimise(loss, torch.zeros(len(features), data.rows.size(1))))


def fit_pixel_probe(statistics: Sequence[np.ndarray]) -> Tensors:
    """Fit a classifier with one hidden layer on pixel statistics, and return its tensors."""
    data = _LabelledRows(statistics)
    shapes = (HIDDEN, data.rows.size(1)), (len(statistics), HIDDEN + 1)
    sizes = [rows * cols for rows, cols in shapes]

    def matrices(parameters: Tensor) -> list[Tensor]:
        return [part.view(shape) for part, shape in zip(parameters.split(sizes), shapes)]

    def loss(parameters: Tensor) -> Tensor:
        first, last = matrices(parameters)
        logits = _with_constant(F.relu(data.rows @ first.t())) @ last.t()
        return data.cross_entropy(logits) + 3 * parameters.square().sum()

    start = 0.1 * torch.randn(sum(sizes), generator=torch.Generator().manual_seed(0))
    first, last = matrices(minimise(loss, start))
    output = _layer(PIXELS, last[:, :-1], CONSTANT * last[:, -1])
    return data.first_layer(PIXELS_HIDDEN, first) | output


def _with_constant(rows: Tensor) -> Tensor:
    return F.pad(rows, (0, 1), value=CONSTANT)


def _layer(prefix: str, weight: Tensor, bias: Tensor) -> Tensors:
    return {f"{prefix}weight": weight.contiguous().numpy(), f"{prefix}bias": bias.numpy()}
