"""The tiles that teaching draws its batches from: captioned ones and unreviewed ones."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from ...models.folder import ModelSpec
from ..data.views import Views
from ..optim.padding import PAD
from .base_model import BaseModel
from .lookalikes import lookalikes
from .new_words import MIN_CAPTIONS

MAX_COMPARED = 1000  # The most taught images that the search for lookalikes uses.


@dataclass(frozen=True)
class CaptionedTiles:
    """The features of the captioned images, and tensors with a row for each caption."""

    spec: ModelSpec  # With their new words, and their new tags or kinds of scene.
    views: Views
    captions: list[list[str]]
    images: Tensor  # (captions,) indices into `views`
    sentences: Tensor  # (captions, length) word ids
    kinds: Tensor  # The main tag or the kind of scene that a caption names, or else PAD.


class UnreviewedTiles:
    """Unreviewed tiles of the same layer, less those that resemble the taught ones.

    They are negatives. Without them, the model learns a camera's colours and sharpness as the new
    thing.
    """

    @torch.no_grad()
    def __init__(self, views: Views, base: BaseModel, new: CaptionedTiles) -> None:
        heads, rows = base.network.heads, torch.randperm(len(new.images))[:MAX_COMPARED]
        taught, kinds = new.views.take(new.images[rows]), new.kinds[rows]
        predicted = base.kind_chances(taught).argmax(1)
        new_groups = (kinds[:, None] == kinds.unique()) & (kinds != predicted)[:, None]
        new_groups = new_groups[:, new_groups.sum(0) >= MIN_CAPTIONS]
        kept = ~lookalikes(
            heads.scale(taught.pooled), new_groups, heads.scale(views.take(slice(None)).pooled)
        )
        self.views, self.kept = views, kept.nonzero()[:, 0]
        self.predictions = base.predict(views.take, torch.full(kept.shape, base.default_style))
        # The decoder replays only tiles whose kind the new captions do not reword.
        hints = torch.where(kinds == PAD, predicted, kinds)
        self.replayed = (kept & ~torch.isin(self.predictions.kinds, hints)).nonzero()[:, 0]
