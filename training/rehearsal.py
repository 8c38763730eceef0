"""The losses of fine-tuning: learn the new captions, and go on answering as the base model did."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..models.folder import ModelSpec
from ..models.inference.decoding import decode
from ..models.network.decoder import NeuralDecoder, Prompt
from ..models.network.encoder import Features
from ..models.network.network import Network
from .corpus import PAD, sentence_table
from .decoder_stage import predictions, teacher_forcing
from .lesson import MIN_CAPTIONS
from .lookalikes import lookalikes
from .losses import distance, scene_loss
from .memory import JITTER, Memory
from .views import Views

OLD_FOR_EACH_NEW = 2  # Recalled captions in a batch.
RECALLED_IMAGES = 512  # In a batch of the heads, which cost little.
KEEP_WEIGHT, CHOICE_WEIGHT, NEAR_SEARCH_WEIGHT = 32.0, 0.1, 0.2
MOST_COMPARED = 1000  # Taught images, in the search for lookalikes.
MATCH_COSINE, MATCH_SOFTNESS = 0.3, 0.05  # Where search should draw the line for a new word.


@dataclass(frozen=True)
class Answers:
    """What the base model says of some images."""

    prompt: Prompt
    captions: list[list[str]]
    sentences: Tensor

    def take(self, images: Tensor) -> tuple[Prompt, Tensor]:
        """The prompts and sentences of `images`."""
        return Prompt(*(part[images] for part in self.prompt)), self.sentences[images]


class Base:
    """The model as it was, with its own captions of the images that it recalls."""

    def __init__(self, network: Network, spec: ModelSpec, memory: Memory) -> None:
        self.network, self.memory, self._spec = network.eval(), memory, spec
        self.device = network.decoder.word_vectors.device
        self.default_style = spec.styles.index(spec.default_style)
        images = torch.arange(len(memory))
        self.answers = self.answer(lambda it: self.recall(it, 0), images % len(spec.styles))

    @torch.no_grad()
    def answer(self, look: Callable[[Tensor], Features], styles: Tensor) -> Answers:
        """Caption as many images as there are `styles`."""
        styles, captions, scenes = styles.to(self.device), [], []
        for images in torch.arange(len(styles)).split(64):
            chances, _, *state = self.network.from_features(look(images), styles[images])
            captions += decode(self.network.beam_step(), state, self._spec)
            scenes.append(chances.argmax(1))
        ids = {word: number for number, word in enumerate(self._spec.vocabulary)}
        sentences = sentence_table(captions, ids).to(self.device)
        return Answers(Prompt(styles, torch.cat(scenes)), captions, sentences)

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
