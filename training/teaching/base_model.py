"""The model that teaching starts from, whose outputs the taught model must stay near."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from ...models.folder import MEMORY_FILE, ModelFolder
from ...models.inference.decoding import decode
from ...models.inference.runtime_torch import load_network
from ...models.inference.weights import load_weights
from ...models.network.decoder import Prompt
from ...models.network.encoder import Features
from ..data.sentences import sentence_table
from .replay import JITTER, ReplayMemory


@dataclass(frozen=True)
class BasePredictions:
    """The base model's prompts and captions for some images."""

    prompt: Prompt
    kinds: Tensor  # Each image's main tag, or its kind of scene.
    captions: list[list[str]]
    sentences: Tensor

    def take(self, images: Tensor) -> tuple[Prompt, Tensor]:
        """Return the prompts and the (images, length) word ids of `images`."""
        return self.prompt.take(images), self.sentences[images]


class BaseModel:
    """The frozen model, with its own captions of the images in its replay memory."""

    def __init__(self, model: ModelFolder, device: str) -> None:
        self.spec = spec = model.spec
        self.network, self.device = load_network(model, load_weights(model)).to(device), device
        self.memory, self.table = ReplayMemory.load(model.file(MEMORY_FILE)), model.query_table()
        self.default_style = spec.styles.index(spec.default_style)
        images = torch.arange(len(self.memory))
        self.predictions = self.predict(partial(self.recall, jitter=0), images % len(spec.styles))

    @torch.no_grad()
    def predict(self, features_of: Callable[[Tensor], Features], styles: Tensor) -> BasePredictions:
        """Caption images 0 to `len(styles) - 1`, whose features `features_of` returns."""
        styles, captions, hints, kinds = styles.to(self.device), [], [], []
        for images in torch.arange(len(styles)).split(64):
            features, style = features_of(images), styles[images]
            hints.append(self.network.heads.perceive(features, style).hint)
            kinds.append(self.kind_chances(features).argmax(1))
            state = self.network.first_state(features, Prompt(style, hints[-1]))
            captions += decode(self.network.beam_step(), state, self.spec)
        ids = {word: number for number, word in enumerate(self.spec.vocabulary)}
        sentences = sentence_table(captions, ids).to(self.device)
        prompt = Prompt(styles, torch.cat(hints))
        return BasePredictions(prompt, torch.cat(kinds), captions, sentences)

    @torch.no_grad()
    def kind_chances(self, features: Features) -> Tensor:
        """Return the chances of each image's main tag, or of its kind of scene."""
        style = torch.full((len(features.pooled),), self.default_style, device=self.device)
        probabilities = self.network.heads.perceive(features, style).probabilities
        return probabilities[:, 1] if self.spec.tags else probabilities

    @torch.no_grad()
    def recall(self, images: Tensor, jitter: float = JITTER) -> Features:
        """Sample features of `images` from the replay memory, on the model's device."""
        parts = self.memory.recall(images, jitter)
        return self.network.encoder.to_features(*(part.to(self.device) for part in parts))
