"""A split's captions, paired with the frozen encoder's features of its images."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from ...models.network.checklist import tag_hint
from ...models.network.decoder import Prompt
from ...models.network.encoder import Features
from ...models.network.heads import SceneHeads, TagHeads
from ..optim.padding import PAD
from .corpus import Corpus
from .views import Views


@dataclass(frozen=True)
class EncodedSplit:
    """Captions, and the features of their images."""

    corpus: Corpus
    views: Views

    @torch.no_grad()
    def prompt(self, sentences: Tensor, features: Features, heads: SceneHeads | TagHeads) -> Prompt:
        """Return the style and the hint under which the decoder should write those `sentences`.

        The hint is a sentence's own plan, or else its image's kind of scene, labelled or predicted.
        """
        corpus, images = self.corpus, self.corpus.sentence_image[sentences]
        if isinstance(heads, TagHeads):
            first, plan = corpus.plans[sentences].unbind(1)
            hint = tag_hint(first, plan, heads.embed(features.pooled))
        else:
            guess, known = heads.eval()(features.pooled).logits.argmax(1), corpus.scene[images]
            hint = torch.where(known == PAD, guess, known)
        return Prompt(corpus.style[images], hint)
