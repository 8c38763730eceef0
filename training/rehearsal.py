"""The losses of fine-tuning: learn the new captions, and go on answering as the base model did."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..models.decoder import NeuralDecoder, Prompt
from ..models.decoding import decode
from ..models.encoder import Features
from ..models.folder import ModelSpec
from ..models.network import Network
from .corpus import PAD, sentence_table
from .decoder_stage import predictions, teacher_forcing
from .losses import distance, scene_loss
from .memory import JITTER, Memory
from .views import Views

OLD_FOR_EACH_NEW = 2  # Recalled captions in a batch.
RECALLED_IMAGES = 512  # In a batch of the heads, which cost little.
KEEP_WEIGHT, CHOICE_WEIGHT = 8.0, 0.1
MATCH_COSINE, MATCH_SOFTNESS = 0.3, 0.05  # Where search should draw the line for a new word.


class Base:
    """The model as it was, with its own captions of the images that it recalls."""

    @torch.no_grad()
    def __init__(self, network: Network, spec: ModelSpec, memory: Memory) -> None:
        self.network, self.memory = network.eval(), memory
        self.device = network.decoder.word_vectors.device
        self.styles = torch.arange(len(memory), device=self.device) % len(spec.styles)
        self.default_style = spec.styles.index(spec.default_style)
        self.captions: list[list[str]] = []
        scenes = []
        for images in torch.arange(len(memory)).split(64):
            chances, _, *state = network.from_features(self.recall(images, 0), self.styles[images])
            self.captions += decode(network.beam_step(), state, spec)
            scenes.append(chances.argmax(1))
        self.scenes = torch.cat(scenes)
        ids = {word: number for number, word in enumerate(spec.vocabulary)}
        self.sentences = sentence_table(self.captions, ids).to(self.device)

    @torch.no_grad()
    def recall(self, images: Tensor, jitter: float = JITTER) -> Features:
        """See `Memory.recall`."""
        parts = self.memory.recall(images, jitter)
        return self.network.encoder.complete(*(part.to(self.device) for part in parts))


@dataclass(frozen=True)
class Material:
    """The lesson as tensors, with a row for each caption."""

    views: Views
    images: Tensor
    sentences: Tensor
    scenes: Tensor  # PAD where the caption names none.
    mentions: Tensor  # (captions, search words) flags


class Pupil(nn.Module):
    """The parts that learn. The encoder and the projections of its features stay as they are."""

    def __init__(self, network: Network, decoder: NeuralDecoder, search_words: int) -> None:
        super().__init__()
        self.heads, self.decoder = network.heads, decoder
        self.rows = nn.Parameter(0.05 * torch.randn(search_words, self.heads.search.out_features))
        decoder.project_regions.requires_grad_(False)
        decoder.project_pooled.requires_grad_(False)
        decoder.dropout.p = 0.0

    def losses(self, base: Base, new: Material, batch: int) -> dict[str, Tensor]:
        """The terms for `batch` new captions, and for recalled ones."""
        self.heads.eval()  # Dropout would drown the small differences from the base model.
        return self._head_losses(base, new, 4 * batch) | self._decoder_losses(base, new, batch)

    def _head_losses(self, base: Base, new: Material, batch: int) -> dict[str, Tensor]:
        rows = torch.randint(len(new.images), (batch,))
        recalled = torch.randint(len(base.memory), (RECALLED_IMAGES,))
        old = base.memory.pooled.recall(recalled, JITTER).to(base.device)
        with torch.no_grad():
            were_logits, were_vectors = base.network.heads(old)
        old_logits, old_vectors = self.heads(old)
        logits, vectors = self.heads(new.views.pooled(new.images[rows]))
        known = old_logits.log_softmax(1)[:, : were_logits.size(1)]
        terms = {
            "scene": scene_loss(logits, new.scenes[rows]),
            "old scene": KEEP_WEIGHT
            * F.kl_div(known, were_logits.softmax(1), reduction="batchmean"),
            "old search": KEEP_WEIGHT * distance(old_vectors, were_vectors).mean(),
        }
        if len(self.rows):
            cosines = torch.cat([vectors, old_vectors]) @ F.normalize(self.rows).t()
            wanted = F.pad(new.mentions[rows].float(), (0, 0, 0, RECALLED_IMAGES))
            margins = (cosines - MATCH_COSINE) / MATCH_SOFTNESS
            terms["search"] = F.binary_cross_entropy_with_logits(margins, wanted)
        return terms

    def _decoder_losses(self, base: Base, new: Material, batch: int) -> dict[str, Tensor]:
        rows = torch.randint(len(new.images), (batch,))
        features, known = new.views.draw(new.images[rows]), new.scenes[rows]
        scenes = torch.where(known == PAD, self.heads(features.pooled)[0].argmax(1), known)
        prompt = Prompt(torch.full_like(scenes, base.default_style), scenes)
        terms = teacher_forcing(self.decoder, features, prompt, new.sentences[rows], choice=True)

        rows = torch.randint(len(base.memory), (OLD_FOR_EACH_NEW * batch,))
        old = base.recall(rows), Prompt(base.styles[rows], base.scenes[rows]), base.sentences[rows]
        with torch.no_grad():
            were = predictions(base.network.decoder, *old)[0]
        are, targets, _ = predictions(self.decoder, *old)
        if self.decoder.softmax:
            known = are.log_softmax(-1)[..., : were.size(-1)]
            drift = F.kl_div(known, were.softmax(-1), reduction="none").sum(-1)
        else:
            drift = distance(are, were)
        return {
            "caption": terms["token"] + CHOICE_WEIGHT * terms.get("choice", 0.0),
            "old caption": KEEP_WEIGHT * drift[targets != PAD].mean(),
        }
