"""Teaches a model without tags: new kinds of scene, and rows of its own query table."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...core.search.query_table import QueryTable
from ...core.text import STOP_WORDS, singular
from ...models.network.decoder import Prompt
from ...models.network.encoder import Features
from ...models.network.heads import SceneHeads
from ...models.network.network import Network
from ..optim.losses import distance, scene_loss
from ..optim.padding import PAD
from .base_model import BaseModel
from .lesson import KEEP_WEIGHT, Lesson, divergence
from .replay import JITTER
from .tiles import CaptionedTiles, UnreviewedTiles

RECALLED_IMAGES = 512  # In a batch of the heads, which cost little.
NEAR_SEARCH_WEIGHT = 0.2
MATCH_COSINE, MATCH_SOFTNESS = 0.3, 0.05  # A match's threshold and temperature, in cosine.


class SceneLesson(Lesson):
    """Also learns a query row for each new kind's names, and for each word that has none."""

    def __init__(
        self,
        network: Network,
        heads: SceneHeads,
        base: BaseModel,
        new: CaptionedTiles,
        unreviewed: UnreviewedTiles | None,
    ) -> None:
        super().__init__(network, base, new, unreviewed)
        self.heads, known = heads, len(base.spec.scenes)
        heads.priors[:, known:] = heads.priors[:, :known].median(1, keepdim=True).values
        used = {word for words in new.captions for word in words} - STOP_WORDS
        names = {word for scene in new.spec.scenes[known:] for word in scene.words}
        self._words = sorted(names | {word for word in used if base.table.vector(word) is None})
        stems = [set(map(singular, words)) for words in new.captions]
        mentions = [[singular(word) in caption for word in self._words] for caption in stems]
        self._mentions = torch.tensor(mentions, dtype=torch.float, device=base.device)
        self.rows = nn.Parameter(0.05 * torch.randn(len(self._words), heads.search.out_features))

    def head_losses(self, batch: int) -> dict[str, Tensor]:
        """Learn the new images' kinds and words, and hold the others' logits and embeddings."""
        base, new = self.base, self.new
        rows = torch.randint(len(new.images), (batch,))
        recalled = torch.randint(len(base.memory), (RECALLED_IMAGES,))
        old = base.memory.pooled.recall(recalled, JITTER).to(base.device)
        with torch.no_grad():
            base_logits, base_vectors = base.network.heads(old)
        old_logits, old_vectors = self.heads(old)
        logits, vectors = self.heads(new.views.pooled(new.images[rows]))
        terms = {
            "scene": scene_loss(logits, new.kinds[rows]),
            "old scene": KEEP_WEIGHT * divergence(old_logits, base_logits).mean(),
            "old search": KEEP_WEIGHT * distance(old_vectors, base_vectors).mean(),
        }
        if self._words:
            margins = self._margins(torch.cat([vectors, old_vectors]))
            targets = F.pad(self._mentions[rows], (0, 0, 0, RECALLED_IMAGES))
            terms["search"] = F.binary_cross_entropy_with_logits(margins, targets)
        if self.unreviewed and len(self.unreviewed.kept):
            terms |= self._near_losses(self.unreviewed.views.pooled(self.unreviewed.kept))
        return terms

    def prompt(self, rows: Tensor, features: Features) -> Prompt:
        """Hint at the kind of scene that a caption names, or else at the likeliest."""
        named = self.new.kinds[rows]
        scenes = torch.where(named == PAD, self.heads(features.pooled).logits.argmax(1), named)
        return Prompt(torch.full_like(scenes, self.base.default_style), scenes)

    def query_table(self) -> QueryTable:
        """Return the base model's table, with the rows that were learnt."""
        return self.base.table.with_rows(self._words, F.normalize(self.rows.detach()).cpu().numpy())

    def _near_losses(self, pooled: Tensor) -> dict[str, Tensor]:
        with torch.no_grad():
            base_logits = self.base.network.heads(pooled).logits
        logits, vectors = self.heads(pooled)
        terms = {"near scene": divergence(logits, base_logits).mean()}
        if self._words:
            terms["near search"] = NEAR_SEARCH_WEIGHT * F.softplus(self._margins(vectors)).mean()
        return terms

    def _margins(self, vectors: Tensor) -> Tensor:
        """Return (images, search words) logits that each image matches each word."""
        return (vectors @ F.normalize(self.rows).t() - MATCH_COSINE) / MATCH_SOFTNESS
