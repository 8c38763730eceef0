"""Early stopping, and the learning rate's decay on a plateau (section IV-A)."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from ..recipe import Schedule

DECAY = 0.8


class Plateau:
    """Follows the loss on the tuning split from epoch to epoch, and keeps the best weights."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule
        self.rate = 1.0  # The share of the learning rate that is left.
        self.best_weights: dict[str, Tensor] = {}
        self._best_loss, self._stale_epochs = math.inf, 0

    @property
    def exhausted(self) -> bool:
        """Whether training should stop."""
        return 0 < self._schedule.patience <= self._stale_epochs

    def observe(self, loss: float, weights: dict[str, Tensor]) -> None:
        """Record an epoch's loss, and keep the weights if it is the best so far."""
        if loss < self._best_loss:
            self._best_loss, self._stale_epochs = loss, 0
            self.best_weights = {name: value.clone() for name, value in weights.items()}
            return
        self._stale_epochs += 1
        if self._schedule.decay_after and self._stale_epochs % self._schedule.decay_after == 0:
            self.rate *= DECAY

    def state(self) -> dict[str, Tensor]:
        """Return the tensors that a checkpoint must hold."""
        counters = torch.tensor(
            [self.rate, self._best_loss, self._stale_epochs], dtype=torch.double
        )
        return {"plateau": counters} | {
            f"best/{k}": tensor for k, tensor in self.best_weights.items()
        }

    def restore(self, tensors: dict[str, Tensor]) -> None:
        """Restore what `state` returned."""
        self.rate, self._best_loss, stale = tensors["plateau"].tolist()
        self._stale_epochs = int(stale)
        self.best_weights = {
            k[5:]: tensor for k, tensor in tensors.items() if k.startswith("best/")
        }
