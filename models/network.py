"""The whole network, written once. PyTorch runs these modules; ONNX Runtime runs their export."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .beam import BeamStep
from .decoder import Decoder
from .encoder import Encoder, Features, Standardise
from .folder import BOS_ID, ModelSpec


class Heads(nn.Module):
    """Small heads on the pooled features: the kind of scene, and the vector for search."""

    def __init__(self, spec: ModelSpec, channels: int) -> None:
        super().__init__()
        hidden = spec.architecture.hidden
        self.scale = Standardise(channels)
        self.trunk = nn.Sequential(
            nn.Dropout(0.3), nn.Linear(channels, hidden), nn.SiLU(), nn.Dropout(0.2)
        )
        self.scene = nn.Linear(hidden, len(spec.scenes))
        self.search = nn.Linear(hidden, spec.architecture.embedding_dim)

    def forward(self, pooled: Tensor) -> tuple[Tensor, Tensor]:
        """Return the scene logits and the unit search vector."""
        hidden = self.trunk(self.scale(pooled))
        return self.scene(hidden), F.normalize(self.search(hidden), dim=-1)


class Network(nn.Module):
    """Chips to scene probabilities, search vectors and the first state of the beam search."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.encoder = Encoder(spec.architecture)
        backbone = self.encoder.backbone
        self.decoder = Decoder(spec, backbone.grid_channels, backbone.pooled_channels)
        self.heads = Heads(spec, backbone.pooled_channels)
        self.decoding = spec.decoding

    def beam_step(self) -> BeamStep:
        """The module that carries the search on from the state that `forward` returns."""
        return BeamStep(self.decoder, self.decoding)

    def first_state(self, features: Features, style: Tensor) -> tuple[Tensor, ...]:
        """The arguments of the first `BeamStep`: one empty beam for each chip."""
        regions, hidden, cell = self.decoder.start(features, style)
        words = torch.full_like(style, BOS_ID)[:, None, None]
        cost, word_sum = torch.zeros_like(cell[:, :, 0]), torch.zeros_like(features.image[:, None])
        return regions, features.image, words, cost, word_sum, hidden, cell

    def forward(self, chips: Tensor, resize: Tensor, style: Tensor) -> tuple[Tensor, ...]:
        """Encode (batch, side, side, 3) bytes. `resize` is an (input_px, side) filter matrix."""
        features = self.encoder(resize @ chips.permute(0, 3, 1, 2).float() @ resize.t())
        logits, embedding = self.heads(features.pooled)
        return logits.softmax(dim=-1), embedding, *self.first_state(features, style)
