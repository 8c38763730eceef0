"""The whole network, written once. PyTorch runs these modules; ONNX Runtime runs their export."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...core.errors import ModelError
from ..folder import BOS_ID, ModelSpec
from ..state import BeamState, Encoded
from .baselines.families import AdaptiveLstm, PlainLstm, Transformer, UpDownLstm
from .baselines.whole_caption import Retrieval, Template
from .beam import BeamStep
from .decoder import AttentionLstm, Decoder, Prompt
from .encoder import Encoder, Features, Standardise

DECODERS: dict[str, Callable[[ModelSpec, int, int], Decoder]] = {
    "attention": AttentionLstm,
    "lstm": PlainLstm,
    "adaptive": AdaptiveLstm,
    "up-down": UpDownLstm,
    "transformer": Transformer,
    "retrieval": Retrieval,
    "template": Template,
}


class HeadOutputs(NamedTuple):
    """What the heads predict for a batch."""

    logits: Tensor  # (batch, kinds of scene)
    embeddings: Tensor  # (batch, embedding_dim), of unit length


class Heads(nn.Module):
    """Small heads on the pooled features: the kind of scene, and the vector for search."""

    priors: Tensor  # (styles, scenes): what each style adds to the scene logits

    def __init__(self, spec: ModelSpec, channels: int) -> None:
        super().__init__()
        hidden = spec.architecture.heads_hidden or spec.architecture.hidden
        self.scale = Standardise(channels)
        self.trunk = nn.Sequential(
            nn.Dropout(0.3), nn.Linear(channels, hidden), nn.SiLU(), nn.Dropout(0.2)
        )
        self.scene = nn.Linear(hidden, len(spec.scenes))
        self.search = nn.Linear(hidden, spec.architecture.embedding_dim)
        priors = torch.zeros(len(spec.styles), len(spec.scenes))
        self.register_buffer("priors", priors, persistent=spec.architecture.scene_hint)

    def set_dropout(self, features: float, hidden: float) -> None:
        """Set the dropout probabilities of the inputs and of the hidden units."""
        self.trunk[0], self.trunk[-1] = nn.Dropout(features), nn.Dropout(hidden)

    def forward(self, pooled: Tensor) -> HeadOutputs:
        """Predict scene logits and search embeddings from (batch, channels) features."""
        hidden = self.trunk(self.scale(pooled))
        return HeadOutputs(self.scene(hidden), F.normalize(self.search(hidden), dim=-1))


class Network(nn.Module):
    """Chips to scene probabilities, search vectors and the first state of the beam search."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.encoder = Encoder(spec.architecture)
        backbone = self.encoder.backbone
        if (family := spec.architecture.decoder) not in DECODERS:
            raise ModelError(f"There is no decoder {family}. Choose from {', '.join(DECODERS)}.")
        self.decoder = DECODERS[family](spec, backbone.grid_channels, backbone.pooled_channels)
        self.heads = Heads(spec, backbone.pooled_channels)
        self.decoding = spec.decoding

    def beam_step(self) -> BeamStep:
        """Build the module that advances the beam search from the state that `forward` returns."""
        return BeamStep(self.decoder, self.decoding)

    def first_state(self, features: Features, prompt: Prompt) -> BeamState:
        """Return the state before the first word: one empty beam for each chip."""
        regions, hidden, cell = self.decoder.start(features, prompt)
        words = torch.full_like(prompt.style, BOS_ID)[:, None, None]
        word_sum = torch.zeros_like(features.image[:, None])
        cost = word_sum[:, :, 0]  # Single precision, even where the decoder works in half.
        return BeamState(regions, features.image, words, cost, word_sum, hidden, cell)

    def forward(self, chips: Tensor, resize: Tensor, style: Tensor) -> tuple[Tensor, ...]:
        """Encode (batch, side, side, 3) bytes into the flat outputs that `Encoded` names.

        `resize` is an (input_px, side) filter matrix, and `style` holds (batch,) style indices.
        """
        features = self.encoder(resize @ chips.permute(0, 3, 1, 2).float() @ resize.t())
        scenes, embeddings, state = self.from_features(features, style)
        return scenes, embeddings, *state

    def from_features(self, features: Features, style: Tensor) -> Encoded:
        """Run the heads and start the decoder, on images that are already encoded."""
        logits, embedding = self.heads(features.pooled)
        logits = logits + self.heads.priors[style]
        state = self.first_state(features, Prompt(style, logits.argmax(1)))
        return Encoded(logits.softmax(dim=-1), embedding, state)
