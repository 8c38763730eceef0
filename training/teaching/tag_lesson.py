"""Teaches a model with tags. Its embeddings never change, so its layers stay comparable."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

from ...core.tags import TagSet
from ...core.text import COLOURS
from ...models.folder import GREY_STYLE
from ...models.network.checklist import tag_hint
from ...models.network.decoder import Prompt
from ...models.network.encoder import Features
from ...models.network.heads import QUESTIONS, TagHeads
from ...models.network.network import Network
from ..optim.padding import PAD
from ..space.meanings import tag_meanings
from .base_model import BaseModel
from .lesson import Lesson
from .tiles import CaptionedTiles, UnreviewedTiles

RECALLED_IMAGES, NEAR_IMAGES = 128, 64
KEEP_WEIGHT, NEAR_WEIGHT = 8.0, 2.0
RARE_LOGIT = -9.0  # Where a new tag starts, before its regions are added up.


class TagLesson(Lesson):
    """Learns the tags that the captions name. A new tag starts from the meaning of its name."""

    def __init__(
        self,
        network: Network,
        heads: TagHeads,
        base: BaseModel,
        new: CaptionedTiles,
        unreviewed: UnreviewedTiles | None,
    ) -> None:
        super().__init__(network, base, new, unreviewed)
        self.heads, self._known = heads, len(base.spec.tags)
        self._added = len(new.spec.tags) - self._known
        for shared in (heads.search, heads.trunk, heads.region_trunk):  # Other tags rest on these.
            shared.requires_grad_(False)
        with torch.no_grad():
            added = slice(QUESTIONS * self._known, None)
            heads.whole.weight[added] = heads.region.weight[added] = heads.region.bias[added] = 0
            heads.whole.bias[added] = RARE_LOGIT
            heads.meanings[self._known :] = tag_meanings(new.spec.tags[self._known :], base.table)
            self._targets = self._read_captions(TagSet(new.spec.tags))
        colourless = [COLOURS.isdisjoint(words) for words in new.captions]
        self._is_colourless = torch.tensor(colourless, device=base.device)

    def head_losses(self, batch: int) -> dict[str, Tensor]:
        """Learn the new images' tags, and hold those of remembered and of unreviewed images."""
        base, new, near = self.base, self.new, self.unreviewed
        rows = torch.randint(len(new.images), (batch,))
        old = base.recall(torch.randint(len(base.memory), (RECALLED_IMAGES,)))
        terms = {
            "tags": self._misfit(new.views.draw(new.images[rows]), self._targets[rows]),
            "old tags": KEEP_WEIGHT * self._misfit(old, self._base_answers(old)),
        }
        if near and len(near.kept):
            tiles = near.views.take(near.kept[torch.randint(len(near.kept), (NEAR_IMAGES,))])
            terms["near tags"] = NEAR_WEIGHT * self._misfit(tiles, self._base_answers(tiles))
        return terms

    def prompt(self, rows: Tensor, features: Features) -> Prompt:
        """Plan just what each caption names. One without colours serves grey chips too."""
        _, main, named = self._targets[rows].unbind(1)
        first = F.one_hot(main.argmax(1), main.size(1)).bool()
        grey = self._is_colourless[rows] & (torch.rand(len(rows), device=main.device) < 0.5)
        style = torch.where(grey, self.new.spec.styles.index(GREY_STYLE), self.base.default_style)
        return Prompt(
            style, tag_hint(first, first | (named > 0), self.heads.embed(features.pooled))
        )

    def widened(self, prompt: Prompt) -> Prompt:
        """Leave the new tags out of the base model's plan."""
        return prompt._replace(hint=F.pad(prompt.hint, (0, 2 * self._added)))

    def _read_captions(self, tags: TagSet) -> Tensor:
        """Return (captions, QUESTIONS, tags) targets.

        A caption is no full list, so the tags that it leaves out keep their chances. The model's
        main tag is the exception: had it been right, the caption would name it.
        """
        targets = self._base_answers(self.new.views.take(self.new.images))
        for (present, main, named), words, kind in zip(targets, self.new.captions, self.new.kinds):
            numbers = tags.named(" ".join(words))
            named.zero_()[numbers] = 1
            if kind != PAD:
                if (mistaken := int(main.argmax())) not in tags.related(numbers):
                    present[mistaken] = 0
                present[tags.with_broader(numbers)] = main.zero_()[kind] = 1
        return targets

    @torch.no_grad()
    def _base_answers(self, features: Features) -> Tensor:
        """Return the base model's uncalibrated chances, with none for the new tags."""
        return F.pad(self.base.network.heads(features).tag_answers, (0, self._added))

    def _misfit(self, features: Features, targets: Tensor) -> Tensor:
        logits = self.heads(features).logits
        present, _, named = (
            F.binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(2).mean(0)
        )
        return present + named + F.cross_entropy(logits[:, 1], targets[:, 1])
