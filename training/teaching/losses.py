"""The losses of fine-tuning: learn the new captions, and go on answering as the base model did."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...models.network.decoder import NeuralDecoder, Prompt
from ...models.network.encoder import Features
from ...models.network.network import Network
from ..optim.losses import distance, scene_loss
from ..optim.padding import PAD
from ..optim.teacher_forcing import predictions, teacher_forcing
from .base_model import Base
from .replay import JITTER
from .tiles import Background, Material

OLD_FOR_EACH_NEW = 2  # Recalled captions in a batch.
RECALLED_IMAGES = 512  # In a batch of the heads, which cost little.
KEEP_WEIGHT, CHOICE_WEIGHT, NEAR_SEARCH_WEIGHT = 32.0, 0.1, 0.2
MATCH_COSINE, MATCH_SOFTNESS = 0.3, 0.05  # Where search should draw the line for a new word.


class Pupil(nn.Module):
    """The parts that learn. The encoder and the projections of its features stay as they are."""

    def __init__(self, network: Network, decoder: NeuralDecoder, search_words: int) -> None:
        super().__init__()
        self.heads, self.decoder = network.heads, decoder
        self.rows = nn.Parameter(0.05 * torch.randn(search_words, self.heads.search.out_features))
        decoder.project_regions.requires_grad_(False)
        decoder.project_pooled.requires_grad_(False)
        decoder.dropout.p = 0.0

    def losses(
        self, base: Base, new: Material, background: Background | None, batch: int
    ) -> dict[str, Tensor]:
        """The terms for `batch` new captions, for recalled ones and for the background."""
        self.heads.eval()  # Dropout would drown the small differences from the base model.
        terms = self._head_losses(base, new, 4 * batch) | self._decoder_losses(base, new, batch)
        return terms | self._background_losses(base, background, batch) if background else terms

    def _head_losses(self, base: Base, new: Material, batch: int) -> dict[str, Tensor]:
        rows = torch.randint(len(new.images), (batch,))
        recalled = torch.randint(len(base.memory), (RECALLED_IMAGES,))
        old = base.memory.pooled.recall(recalled, JITTER).to(base.device)
        with torch.no_grad():
            were_logits, were_vectors = base.network.heads(old)
        old_logits, old_vectors = self.heads(old)
        logits, vectors = self.heads(new.views.pooled(new.images[rows]))
        terms = {
            "scene": scene_loss(logits, new.scenes[rows]),
            "old scene": KEEP_WEIGHT * _divergence(old_logits, were_logits).mean(),
            "old search": KEEP_WEIGHT * distance(old_vectors, were_vectors).mean(),
        }
        if len(self.rows):
            margins = self._margins(torch.cat([vectors, old_vectors]))
            wanted = F.pad(new.mentions[rows].float(), (0, 0, 0, RECALLED_IMAGES))
            terms["search"] = F.binary_cross_entropy_with_logits(margins, wanted)
        return terms

    def _decoder_losses(self, base: Base, new: Material, batch: int) -> dict[str, Tensor]:
        rows = torch.randint(len(new.images), (batch,))
        features, known = new.views.draw(new.images[rows]), new.scenes[rows]
        scenes = torch.where(known == PAD, self.heads(features.pooled)[0].argmax(1), known)
        prompt = Prompt(torch.full_like(scenes, base.default_style), scenes)
        terms = teacher_forcing(self.decoder, features, prompt, new.sentences[rows], choice=True)
        rows = torch.randint(len(base.memory), (OLD_FOR_EACH_NEW * batch,))
        drift = self._drift(base, base.recall(rows), *base.answers.take(rows))
        return {
            "caption": terms["token"] + CHOICE_WEIGHT * terms.get("choice", 0.0),
            "old caption": KEEP_WEIGHT * drift,
        }

    def _background_losses(self, base: Base, near: Background, batch: int) -> dict[str, Tensor]:
        terms = {}
        if len(near.kept):
            pooled = near.views.pooled(near.kept)
            with torch.no_grad():
                were = base.network.heads(pooled)[0]
            logits, vectors = self.heads(pooled)
            terms["near scene"] = _divergence(logits, were).mean()
            if len(self.rows):
                terms["near search"] = (
                    NEAR_SEARCH_WEIGHT * F.softplus(self._margins(vectors)).mean()
                )
        if len(near.rehearsed):
            rows = near.rehearsed[torch.randint(len(near.rehearsed), (batch // 2,))]
            terms["near caption"] = self._drift(
                base, near.views.take(rows), *near.answers.take(rows)
            )
        return terms

    def _margins(self, vectors: Tensor) -> Tensor:
        """The logit that each image matches each search word."""
        return (vectors @ F.normalize(self.rows).t() - MATCH_COSINE) / MATCH_SOFTNESS

    def _drift(self, base: Base, features: Features, prompt: Prompt, sentences: Tensor) -> Tensor:
        """How far the decoder has moved from the base model's, along that model's captions."""
        with torch.no_grad():
            were = predictions(base.network.decoder, features, prompt, sentences)[0]
        are, targets, _ = predictions(self.decoder, features, prompt, sentences)
        return (_divergence if self.decoder.softmax else distance)(are, were)[targets != PAD].mean()


def _divergence(logits: Tensor, were: Tensor) -> Tensor:
    """KL divergence from the logits that `were`, which lack the newly added classes."""
    known = logits.log_softmax(-1)[..., : were.size(-1)]
    return F.kl_div(known, were.softmax(-1), reduction="none").sum(-1)
