"""What every lesson trains: the decoder learns the new captions, and keeps its other outputs."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...core.errors import TrainingError
from ...core.search.query_table import QueryTable
from ...models.network.decoder import NeuralDecoder, Prompt
from ...models.network.encoder import Features
from ...models.network.network import Network
from ..optim.losses import distance
from ..optim.padding import PAD
from ..optim.teacher_forcing import predict_next_words, teacher_forcing_losses
from .base_model import BaseModel
from .tiles import CaptionedTiles, UnreviewedTiles

OLD_FOR_EACH_NEW = 2  # Replayed captions in a batch, for each new one.
KEEP_WEIGHT, CHOICE_WEIGHT = 32.0, 0.1


class Lesson(nn.Module):
    """The parts of a network that teaching changes. The encoder and its projections stay frozen.

    A subclass adds the losses of its kind of heads.
    """

    def __init__(
        self,
        network: Network,
        base: BaseModel,
        new: CaptionedTiles,
        unreviewed: UnreviewedTiles | None,
    ) -> None:
        super().__init__()
        if not isinstance(decoder := network.decoder, NeuralDecoder):
            raise TrainingError(
                "This kind of decoder cannot be taught. Start from a bundled model."
            )
        decoder.project_regions.requires_grad_(False)
        decoder.project_pooled.requires_grad_(False)
        decoder.dropout.p = 0.0
        self.decoder, self.base, self.new, self.unreviewed = decoder, base, new, unreviewed

    def head_losses(self, batch: int) -> dict[str, Tensor]:
        """Compute the heads' terms, on `batch` new images and on images that must not change."""
        raise NotImplementedError

    def prompt(self, rows: Tensor, features: Features) -> Prompt:
        """Return the prompts under which the decoder learns those rows of the new captions."""
        raise NotImplementedError

    def widened(self, prompt: Prompt) -> Prompt:
        """Return a prompt of the base model in the form that the taught one takes."""
        return prompt

    def query_table(self) -> QueryTable | None:
        """Return the taught model's table, unless it searches the shared space."""
        return None

    def losses(self, batch: int) -> dict[str, Tensor]:
        """Compute the terms for `batch` new captions, replayed images and unreviewed tiles."""
        self.eval()  # Dropout's noise would hide the small differences from the base model.
        base, new, unreviewed = self.base, self.new, self.unreviewed
        terms = self.head_losses(4 * batch)
        rows = torch.randint(len(new.images), (batch,))
        features = new.views.draw(new.images[rows])
        forced = teacher_forcing_losses(
            self.decoder, features, self.prompt(rows, features), new.sentences[rows], choice=True
        )
        terms["caption"] = forced["token"] + CHOICE_WEIGHT * forced.get("choice", 0.0)
        rows = torch.randint(len(base.memory), (OLD_FOR_EACH_NEW * batch,))
        drift = self._drift(base.recall(rows), *base.predictions.take(rows))
        terms["old caption"] = KEEP_WEIGHT * drift
        if unreviewed and len(unreviewed.replayed):
            rows = unreviewed.replayed[torch.randint(len(unreviewed.replayed), (batch // 2,))]
            features = unreviewed.views.take(rows)
            terms["near caption"] = self._drift(features, *unreviewed.predictions.take(rows))
        return terms

    def _drift(self, features: Features, prompt: Prompt, sentences: Tensor) -> Tensor:
        """Measure how far the decoder's outputs are from the base model's, along `sentences`."""
        with torch.no_grad():
            before, *_ = predict_next_words(self.base.network.decoder, features, prompt, sentences)
        now, words, _ = predict_next_words(self.decoder, features, self.widened(prompt), sentences)
        gap = divergence if self.decoder.softmax else distance
        return gap(now, before)[words != PAD].mean()


def divergence(logits: Tensor, base_logits: Tensor) -> Tensor:
    """Compute the KL divergence from the base model's logits, which lack the added classes."""
    known = logits.log_softmax(-1)[..., : base_logits.size(-1)]
    return F.kl_div(known, base_logits.softmax(-1), reduction="none").sum(-1)
