"""One step of the image-aware beam search (equation 9), for a batch of chips at once.

The step is a module, so PyTorch runs it on any device and ONNX Runtime runs its export.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from ..folder import BOS_ID, EOS_ID, Decoding
from .decoder import FORBIDDEN, Decoder


class BeamStep(nn.Module):
    """Lengthen every beam by one word, and keep each chip's cheapest beams, best first."""

    def __init__(self, decoder: Decoder, decoding: Decoding) -> None:
        super().__init__()
        self.decoder, self.decoding = decoder, decoding

    def forward(
        self,
        regions: Tensor,  # (batch, regions, word_dim)
        image: Tensor,  # (batch, word_dim)
        words: Tensor,  # (batch, beams, length), starting with BOS
        cost: Tensor,  # (batch, beams)
        word_sum: Tensor,  # (batch, beams, word_dim): the sum of the vectors of `words`
        hidden: Tensor,  # (batch, beams, hidden)
        cell: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """Return the last five arguments, one word later."""
        vectors = self.decoder.word_vectors
        last = words[:, :, -1]
        length = torch.ones_like(words[:, :, :, None]).sum(2).float()  # With the next word.
        hidden, cell = self.decoder.advance(regions, words, hidden, cell)
        predicted = self.decoder.predict(hidden)
        if self.decoder.softmax:
            added = -predicted.log_softmax(-1)
        else:
            added = self._word_costs(predicted, image[:, None], word_sum, length)
            if temperature := self.decoding.temperature:
                added = -temperature * (-added / temperature).log_softmax(-1)
        added = added + FORBIDDEN * self._forbidden(words, length)
        added = added + self.decoder.rule_costs(words, hidden)

        # A finished beam keeps competing: it repeats the full stop at no cost.
        ids = torch.arange(vectors.size(0), device=words.device)
        added = torch.where((last == EOS_ID)[..., None], FORBIDDEN * (ids != EOS_ID).float(), added)

        cost, best = (cost[..., None] + added).flatten(1).topk(self.decoding.beams, largest=False)
        parent, word = best // vectors.size(0), best % vectors.size(0)

        def inherit(state: Tensor) -> Tensor:
            return state.gather(1, parent[..., None].expand(-1, -1, state.size(2)))

        words = torch.cat([inherit(words), word[..., None]], dim=2)
        return words, cost, inherit(word_sum) + vectors[word], inherit(hidden), inherit(cell)

    def _word_costs(
        self, predicted: Tensor, image: Tensor, word_sum: Tensor, length: Tensor
    ) -> Tensor:
        """Cost each word w by a mix of |predicted - w|²/2 and |mean with w - image|²/2.

        Smooth L1 is half the squared distance while no coordinate differs by more than 1. All w
        have unit length, so both terms are linear in w and one matrix product scores them all.
        """
        mix = self.decoding.image_weight
        gap = word_sum / length - image
        constant = (1 - mix) + mix * ((gap * gap).sum(-1, keepdim=True) + 1 / length**2) / 2
        slope = mix * gap / length - (1 - mix) * predicted
        return constant + slope @ self.decoder.word_vectors.t()  # (batch, beams, vocabulary)

    def _forbidden(self, words: Tensor, length: Tensor) -> Tensor:
        """Count the rules that each next word would break, as (batch, beams, vocabulary)."""
        ids = torch.arange(self.decoder.word_vectors.size(0), device=words.device)
        ends, last = ids == EOS_ID, words[:, :, -1:]
        too_soon = (length <= self.decoding.min_words) & ~self.decoder.ends_early[last]
        broken = ~self.decoder.may_follow[words[:, :, -1]] | (ids == BOS_ID) | (ends & too_soon)
        if self.decoding.no_repeats:
            broken = broken | (ids == last) | (ids == words[:, :, -2:][:, :, :1])
        count = broken.float() + (~ends & (length > self.decoding.max_words)).float()
        return self._forbid_repeated_pairs(words, count) if self.decoding.no_echoes else count

    def _forbid_repeated_pairs(self, words: Tensor, count: Tensor) -> Tensor:
        """Forbid a second use of a pair of content words: "yellow beach and yellow beach"."""
        meaningful, last = self.decoder.meaningful, words[:, :, -1:]
        followers = torch.cat([words[:, :, 1:], torch.full_like(last, BOS_ID)], dim=2)
        repeated = (words == last) & meaningful[last] & meaningful[followers]
        barred = torch.where(repeated, followers, torch.full_like(followers, BOS_ID))
        return count.scatter(2, barred, torch.ones_like(barred).float())
