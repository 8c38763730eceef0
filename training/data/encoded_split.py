"""A split's captions, paired with the frozen encoder's features of its images."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from ...models.network.decoder import Prompt
from ...models.network.encoder import Features
from ...models.network.network import Heads
from ..optim.padding import PAD
from .corpus import Corpus
from .views import Views


@dataclass(frozen=True)
class EncodedSplit:
    """Captions, and the features of their images."""

    corpus: Corpus
    views: Views

    def prompt(self, images: Tensor, features: Features, heads: Heads) -> Prompt:
        """Return each image's style and kind of scene. The head predicts an unlabelled kind."""
        with torch.no_grad():
            guess, known = heads.eval()(features.pooled).logits.argmax(1), self.corpus.scene[images]
        return Prompt(self.corpus.style[images], torch.where(known == PAD, guess, known))
