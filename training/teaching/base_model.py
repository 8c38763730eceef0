"""The model that teaching starts from, whose outputs the taught model must stay near."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ...models.folder import ModelSpec
from ...models.inference.decoding import decode
from ...models.network.decoder import Prompt
from ...models.network.encoder import Features
from ...models.network.network import Network
from ..data.sentences import sentence_table
from .replay import JITTER, Memory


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
