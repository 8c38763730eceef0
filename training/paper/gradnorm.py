"""GradNorm (Chen et al. 2018): loss weights that make all terms learn at the same pace."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ...models.network.decoder import NeuralDecoder
from ..optim.teacher_forcing import TERMS
from ..recipe import DecoderTraining
from ..stages.decoder import DecoderLearner

ALPHA, LEARNING_RATE = 1.0, 0.025


class GradNorm(nn.Module):
    """One weight for each term. They sum to the number of terms."""

    first_losses: Tensor

    def __init__(self, terms: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(terms))
        self.register_buffer("first_losses", torch.zeros(terms))

    def optimizer(self) -> torch.optim.Optimizer:
        """Build the weights' own optimiser, whose rate no schedule changes."""
        return torch.optim.Adam([{"params": [self.weights], "steady": True}], LEARNING_RATE)

    @torch.no_grad()
    def rescaled(self) -> Tensor:
        """Renormalise the weights to their fixed sum, and return a copy."""
        self.weights.clamp_(min=1e-3).mul_(len(self.weights) / self.weights.sum())
        return self.weights.clone()

    def forward(self, losses: list[Tensor], shared: Tensor) -> Tensor:
        """Compute the L1 gap between the weighted gradient norms on `shared` and their targets."""
        gradients = [torch.autograd.grad(loss, shared, retain_graph=True)[0] for loss in losses]
        norms = self.weights * torch.stack([gradient.norm() for gradient in gradients])
        with torch.no_grad():
            current = torch.stack(losses)
            self.first_losses = torch.where(self.first_losses > 0, self.first_losses, current)
            remaining = current / self.first_losses
            target = norms.mean() * (remaining / remaining.mean()) ** ALPHA
        return (norms - target).abs().sum()


class GradNormLearner(DecoderLearner):
    """Trains a decoder while GradNorm learns the weights of its three losses."""

    def __init__(self, decoder: NeuralDecoder) -> None:
        super().__init__(decoder)
        self.balance = GradNorm(len(TERMS))

    def weigh(self, terms: dict[str, Tensor], settings: DecoderTraining) -> dict[str, Tensor]:
        """Return the terms times their learnt weights, and the loss that trains those weights."""
        losses, weights = [terms[name] for name in TERMS], self.balance.rescaled()
        imbalance = self.balance(losses, self.decoder.output.weight)
        return {**dict(zip(TERMS, weights * torch.stack(losses))), "gradnorm": imbalance}

    def optimizers(self, settings: DecoderTraining) -> list[Optimizer]:
        """Build the decoder's optimisers, and one for the loss weights."""
        return [*super().optimizers(settings), self.balance.optimizer()]
