"""The tiles that teaching draws its batches from: captioned ones and unreviewed ones."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from ..data.views import Views
from ..optim.padding import PAD
from .base_model import BaseModel
from .lookalikes import lookalikes
from .new_words import MIN_CAPTIONS

MAX_COMPARED = 1000  # The most taught images that the search for lookalikes uses.


@dataclass(frozen=True)
class CaptionedTiles:
    """The features of the captioned images, and tensors with a row for each caption."""

    views: Views
    images: Tensor  # (captions,) indices into `views`
    sentences: Tensor  # (captions, length) word ids
    scenes: Tensor  # PAD where the caption names none.
    mentions: Tensor  # (captions, search words) flags


class UnreviewedTiles:
    """Unreviewed tiles of the same layer, less those that resemble the taught ones.

    They are negatives. Without them, the model learns a camera's colours and sharpness as the new
    kind of scene.
    """

    @torch.no_grad()
    def __init__(self, views: Views, base: BaseModel, new: CaptionedTiles) -> None:
        heads, rows = base.network.heads, torch.randperm(len(new.images))[:MAX_COMPARED]
        taught, scenes = new.views.take(new.images[rows]).pooled, new.scenes[rows]
        predicted = (heads(taught).logits + heads.priors[base.default_style]).argmax(1)
        new_groups = (scenes[:, None] == scenes.unique()) & (scenes != predicted)[:, None]
        new_groups = new_groups[:, new_groups.sum(0) >= MIN_CAPTIONS]
        kept = ~lookalikes(
            heads.scale(taught), new_groups, heads.scale(views.take(slice(None)).pooled)
        )
        self.views, self.kept = views, kept.nonzero()[:, 0]
        self.predictions = base.predict(views.take, torch.full(kept.shape, base.default_style))
        # The decoder replays only tiles whose kind of scene the new captions do not reword.
        hints = torch.where(scenes == PAD, predicted, scenes)
        self.replayed = (kept & ~torch.isin(self.predictions.prompt.scene, hints)).nonzero()[:, 0]
