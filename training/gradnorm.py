"""GradNorm (Chen et al. 2018): loss weights that make all terms learn at the same pace."""

from __future__ import annotations

import torch
from torch import Tensor, nn

ALPHA, LEARNING_RATE = 1.0, 0.025


class GradNorm(nn.Module):
    """One weight for each term. They sum to the number of terms."""

    first_losses: Tensor

    def __init__(self, terms: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(terms))
        self.register_buffer("first_losses", torch.zeros(terms))

    def optimizer(self) -> torch.optim.Optimizer:
        """The weights' own optimiser, which no schedule slows."""
        return torch.optim.Adam([{"params": [self.weights], "steady": True}], LEARNING_RATE)

    @torch.no_grad()
    def rescaled(self) -> Tensor:
        """The weights, after bringing them back to their sum."""
        self.weights.clamp_(min=1e-3).mul_(len(self.weights) / self.weights.sum())
        return self.weights.clone()

    def forward(self, losses: list[Tensor], shared: Tensor) -> Tensor:
        """How far each weighted gradient on `shared` is from its due. Only the weights learn."""
        gradients = [torch.autograd.grad(loss, shared, retain_graph=True)[0] for loss in losses]
        norms = self.weights * torch.stack([gradient.norm() for gradient in gradients])
        with torch.no_grad():
            now = torch.stack(losses)
            self.first_losses = torch.where(self.first_losses > 0, self.first_losses, now)
            remaining = now / self.first_losses
            due = norms.mean() * (remaining / remaining.mean()) ** ALPHA
        return (norms - due).abs().sum()
