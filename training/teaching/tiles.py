"""The tiles that teaching draws its batches from: captioned ones and unreviewed ones."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from ..data.views import Views
from ..optim.padding import PAD
from .base_model import Base
from .lookalikes import lookalikes
from .new_words import MIN_CAPTIONS

MOST_COMPARED = 1000  # Taught images, in the search for lookalikes.


@dataclass(frozen=True)
class Material:
    """The lesson as tensors, with a row for each caption."""

    views: Views
    images: Tensor
    sentences: Tensor
    scenes: Tensor  # PAD where the caption names none.
    mentions: Tensor  # (captions, search words) flags


class Background:
    """Unreviewed tiles from beside the taught ones, less those that the lesson may be about.

    Without them, a camera's colours and sharpness pass for the look of a new kind of scene.
    """

    @torch.no_grad()
    def __init__(self, views: Views, base: Base, new: Material) -> None:
        heads, rows = base.network.heads, torch.randperm(len(new.images))[:MOST_COMPARED]
        taught, scenes = new.views.take(new.images[rows]).pooled, new.scenes[rows]
        guesses = (heads(taught)[0] + heads.priors[base.default_style]).argmax(1)
        news = (scenes[:, None] == scenes.unique()) & (scenes != guesses)[:, None]
        news = news[:, news.sum(0) >= MIN_CAPTIONS]
        kept = ~lookalikes(heads.scale(taught), news, heads.scale(views.take(slice(None)).pooled))
        self.views, self.kept = views, kept.nonzero()[:, 0]
        self.answers = base.answer(views.take, torch.full(kept.shape, base.default_style))
        # The decoder rehearses only under hints that the lesson gives no other words to.
        hints = torch.where(scenes == PAD, guesses, scenes)
        self.rehearsed = (kept & ~torch.isin(self.answers.prompt.scene, hints)).nonzero()[:, 0]
