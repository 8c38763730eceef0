"""The two families that choose a whole caption at once: retrieval and a template."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...folder import EOS_ID, ModelSpec
from ..decoder import Decoder, Prompt
from ..encoder import Features

THING, PLACE = "<thing>", "<place>"
TEMPLATE = ("some", THING, "and", THING, "are", "in", "a", PLACE)


class WholeCaptionDecoder(Decoder):
    """Chooses a whole caption at once, then emits it word by word through the beam search."""

    def choose_caption(self, pooled: Tensor) -> Tensor:
        """Return (batch, length) word ids, each row ending in at least one full stop."""
        raise NotImplementedError

    def start(self, features: Features, prompt: Prompt) -> Sequence[Tensor]:
        """Choose the captions, and return their word vectors in place of the regions."""
        pooled = self.scale_pooled(features.pooled)
        vectors = self.word_vectors[self.choose_caption(pooled)]
        return vectors, vectors[:, :1], pooled[:, None]

    def advance(
        self, regions: Tensor, words: Tensor, hidden: Tensor, cell: Tensor
    ) -> Sequence[Tensor]:
        """Return the vector of the caption's next word as `hidden`."""
        place = (torch.ones_like(words).sum(2, keepdim=True) - 1).clamp(max=regions.size(1) - 1)
        return regions.gather(1, place.expand_as(hidden)), cell

    def predict(self, hidden: Tensor) -> Tensor:
        """Return `hidden`, which is the word's vector already."""
        return hidden


class Retrieval(WholeCaptionDecoder):
    """Gives the caption of the most similar training image."""

    keys: Tensor  # (exemplars, pooled_channels), of unit length
    captions: Tensor  # (exemplars, max_words + 1)

    def __init__(self, spec: ModelSpec, _grid_channels: int, pooled_channels: int) -> None:
        super().__init__(spec, pooled_channels)
        self.register_buffer("keys", torch.zeros(spec.exemplars, pooled_channels))
        shape = spec.exemplars, spec.decoding.max_words + 1
        self.register_buffer("captions", torch.full(shape, EOS_ID))

    def choose_caption(self, pooled: Tensor) -> Tensor:
        """Return the caption of the nearest training image, by cosine."""
        return self.captions[(pooled @ self.keys.t()).argmax(1)]


class Template(WholeCaptionDecoder):
    """Detects words, and fills `TEMPLATE` with the two likeliest things and the likeliest place."""

    things: Tensor  # (vocabulary,) flags: the words that may fill each kind of slot
    places: Tensor

    def __init__(self, spec: ModelSpec, _grid_channels: int, pooled_channels: int) -> None:
        super().__init__(spec, pooled_channels)
        self.detect = nn.Linear(pooled_channels, len(spec.vocabulary))
        for name in ("things", "places"):
            self.register_buffer(name, torch.zeros(len(spec.vocabulary), dtype=torch.bool))
        ids = {word: number for number, word in enumerate(spec.vocabulary)}
        self._tokens = [
            ids.get(token, token) for token in TEMPLATE if token in ids or token in (THING, PLACE)
        ]

    def choose_caption(self, pooled: Tensor) -> Tensor:
        """Fill the template's slots with the words that score highest."""
        scores = self.detect(pooled)
        things = (scores + 1e4 * self.things.float()).topk(2)[1]
        place = (scores + 1e4 * self.places.float()).argmax(1)
        slots = {THING: iter(things.unbind(1)), PLACE: iter([place])}
        words = [
            next(slots[token]) if isinstance(token, str) else torch.full_like(place, token)
            for token in self._tokens
        ]
        return F.pad(torch.stack(words, dim=1), (0, 1), value=EOS_ID)
