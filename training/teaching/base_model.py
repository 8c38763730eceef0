"""The model that teaching starts from, whose outputs the taught model must stay near."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from ...models.folder import ModelSpec
from ...models.inference.decoding import decode
from ...models.network.decoder import Prompt
from ...models.network.encoder import Features
from ...models.network.network import Network
from ..data.sentences import sentence_table
from .replay import JITTER, ReplayMemory


@dataclass(frozen=True)
class BasePredictions:
    """The base model's prompts and captions for some images."""

    prompt: Prompt
    captions: list[list[str]]
    sentences: Tensor

    def take(self, images: Tensor) -> tuple[Prompt, Tensor]:
        """Return the prompts and the (images, length) word ids of `images`."""
        return self.prompt.take(images), self.sentences[images]


class BaseModel:
    """The frozen model, with its own captions of the images in its replay memory."""

    def __init__(self, network: Network, spec: ModelSpec, memory: ReplayMemory) -> None:
        self.network, self.memory, self._spec = network.eval(), memory, spec
        self.device = network.decoder.word_vectors.device
        self.default_style = spec.styles.index(spec.default_style)
        images = torch.arange(len(memory))
        self.predictions = self.predict(partial(self.recall, jitter=0), images % len(spec.styles))

    @torch.no_grad()
    def predict(self, features_of: Callable[[Tensor], Features], styles: Tensor) -> BasePredictions:
        """Caption images 0 to `len(styles) - 1`, whose features `features_of` returns."""
        styles, captions, scenes = styles.to(self.device), [], []
        for images in torch.arange(len(styles)).split(64):
            encoded = self.network.from_features(features_of(images), styles[images])
            captions += decode(self.network.beam_step(), encoded.state, self._spec)
            scenes.append(encoded.scenes.argmax(1))
        ids = {word: number for number, word in enumerate(self._spec.vocabulary)}
        sentences = sentence_table(captions, ids).to(self.device)
        return BasePredictions(Prompt(styles, torch.cat(scenes)), captions, sentences)

    @torch.no_grad()
    def recall(self, images: Tensor, jitter: float = JITTER) -> Features:
        """Sample features of `images` from the replay memory, on the model's device."""
        parts = self.memory.recall(images, jitter)
        return self.network.encoder.to_features(*(part.to(self.device) for part in parts))
