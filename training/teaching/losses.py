"""The losses of teaching: learn the new captions, and keep the base model's other outputs."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...models.network.decoder import NeuralDecoder, Prompt
from ...models.network.encoder import Features
from ...models.network.network import Network
from ..optim.losses import distance, scene_loss
from ..optim.padding import PAD
from ..optim.teacher_forcing import predict_next_words, teacher_forcing_losses
from .base_model import BaseModel
from .replay import JITTER
from .tiles import CaptionedTiles, UnreviewedTiles

OLD_FOR_EACH_NEW = 2  # Replayed captions in a batch, for each new one.
RECALLED_IMAGES = 512  # In a batch of the heads, which cost little.
KEEP_WEIGHT, CHOICE_WEIGHT, NEAR_SEARCH_WEIGHT = 32.0, 0.1, 0.2
MATCH_COSINE, MATCH_SOFTNESS = 0.3, 0.05  # A match's threshold and temperature, in cosine.


class TrainableParts(nn.Module):
    """The heads, the decoder and new query rows. The encoder and its projections stay frozen."""

    def __init__(self, network: Network, decoder: NeuralDecoder, search_words: int) -> None:
        super().__init__()
        self.heads, self.decoder = network.heads, decoder
        self.rows = nn.Parameter(0.05 * torch.randn(search_words, self.heads.search.out_features))
        decoder.project_regions.requires_grad_(False)
        decoder.project_pooled.requires_grad_(False)
        decoder.dropout.p = 0.0

    def losses(
        self, base: BaseModel, new: CaptionedTiles, unreviewed: UnreviewedTiles | None, batch: int
    ) -> dict[str, Tensor]:
        """Compute the terms for `batch` new captions, replayed images and unreviewed tiles."""
        self.heads.eval()  # Dropout's noise would hide the small differences from the base model.
        terms = self._head_losses(base, new, 4 * batch) | self._decoder_losses(base, new, batch)
        return terms | self._unreviewed_losses(base, unreviewed, batch) if unreviewed else terms

    def _head_losses(self, base: BaseModel, new: CaptionedTiles, batch: int) -> dict[str, Tensor]:
        rows = torch.randint(len(new.images), (batch,))
        recalled = torch.randint(len(base.memory), (RECALLED_IMAGES,))
        old = base.memory.pooled.recall(recalled, JITTER).to(base.device)
        with torch.no_grad():
            base_logits, base_vectors = base.network.heads(old)
        old_logits, old_vectors = self.heads(old)
        logits, vectors = self.heads(new.views.pooled(new.images[rows]))
        terms = {
            "scene": scene_loss(logits, new.scenes[rows]),
            "old scene": KEEP_WEIGHT * _divergence(old_logits, base_logits).mean(),
            "old search": KEEP_WEIGHT * distance(old_vectors, base_vectors).mean(),
        }
        if len(self.rows):
            margins = self._margins(torch.cat([vectors, old_vectors]))
            targets = F.pad(new.mentions[rows].float(), (0, 0, 0, RECALLED_IMAGES))
            terms["search"] = F.binary_cross_entropy_with_logits(margins, targets)
        return terms

    def _decoder_losses(
        self, base: BaseModel, new: CaptionedTiles, batch: int
    ) -> dict[str, Tensor]:
        rows = torch.randint(len(new.images), (batch,))
        features, known = new.views.draw(new.images[rows]), new.scenes[rows]
        scenes = torch.where(known == PAD, self.heads(features.pooled).logits.argmax(1), known)
        prompt = Prompt(torch.full_like(scenes, base.default_style), scenes)
        terms = teacher_forcing_losses(
            self.decoder, features, prompt, new.sentences[rows], choice=True
        )
        rows = torch.randint(len(base.memory), (OLD_FOR_EACH_NEW * batch,))
        drift = self._drift(base, base.recall(rows), *base.predictions.take(rows))
        return {
            "caption": terms["token"] + CHOICE_WEIGHT * terms.get("choice", 0.0),
            "old caption": KEEP_WEIGHT * drift,
        }

    def _unreviewed_losses(
        self, base: BaseModel, unreviewed: UnreviewedTiles, batch: int
    ) -> dict[str, Tensor]:
        terms = {}
        if len(unreviewed.kept):
            pooled = unreviewed.views.pooled(unreviewed.kept)
            with torch.no_grad():
                base_logits = base.network.heads(pooled).logits
            logits, vectors = self.heads(pooled)
            terms["near scene"] = _divergence(logits, base_logits).mean()
            if len(self.rows):
                terms["near search"] = (
                    NEAR_SEARCH_WEIGHT * F.softplus(self._margins(vectors)).mean()
                )
        if len(unreviewed.replayed):
            rows = unreviewed.replayed[torch.randint(len(unreviewed.replayed), (batch // 2,))]
            terms["near caption"] = self._drift(
                base, unreviewed.views.take(rows), *unreviewed.predictions.take(rows)
            )
        return terms

    def _margins(self, vectors: Tensor) -> Tensor:
        """Return (images, search words) logits that each image matches each word."""
        return (vectors @ F.normalize(self.rows).t() - MATCH_COSINE) / MATCH_SOFTNESS

    def _drift(
        self, base: BaseModel, features: Features, prompt: Prompt, sentences: Tensor
    ) -> Tensor:
        """Measure how far the decoder's outputs are from the base model's, along `sentences`."""
        with torch.no_grad():
            base_outputs, *_ = predict_next_words(base.network.decoder, features, prompt, sentences)
        outputs, targets, _ = predict_next_words(self.decoder, features, prompt, sentences)
        gap = _divergence if self.decoder.softmax else distance
        return gap(outputs, base_outputs)[targets != PAD].mean()


def _divergence(logits: Tensor, base_logits: Tensor) -> Tensor:
    """Compute the KL divergence from the base model's logits, which lack the added classes."""
    known = logits.log_softmax(-1)[..., : base_logits.size(-1)]
    return F.kl_div(known, base_logits.softmax(-1), reduction="none").sum(-1)
