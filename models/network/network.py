"""The whole network, written once. PyTorch runs these modules; ONNX Runtime runs their export."""

from __future__ import annotations

from collections.abc import Callable

import torch
from torch import Tensor, nn

from ...core.errors import ModelError
from ..folder import BOS_ID, ModelSpec
from ..state import BeamState, Encoded
from .baselines.families import AdaptiveLstm, PlainLstm, Transformer, UpDownLstm
from .baselines.whole_caption import Retrieval, Template
from .beam import BeamStep
from .checklist import ChecklistLstm
from .decoder import AttentionLstm, Decoder, Prompt
from .encoder import Encoder, Features
from .heads import SceneHeads, TagHeads

DECODERS: dict[str, Callable[[ModelSpec, int, int], Decoder]] = {
    "attention": AttentionLstm,
    "lstm": PlainLstm,
    "adaptive": AdaptiveLstm,
    "up-down": UpDownLstm,
    "transformer": Transformer,
    "retrieval": Retrieval,
    "template": Template,
}


class Network(nn.Module):
    """Chips to the heads' probabilities, search vectors and the first state of the beam search."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.encoder = Encoder(spec.architecture)
        backbone = self.encoder.backbone
        if (family := spec.architecture.decoder) not in DECODERS:
            raise ModelError(f"There is no decoder {family}. Choose from {', '.join(DECODERS)}.")
        channels = backbone.grid_channels, backbone.pooled_channels
        self.decoder = (ChecklistLstm if spec.tags else DECODERS[family])(spec, *channels)
        self.heads = TagHeads(spec, *channels) if spec.tags else SceneHeads(spec, channels[1])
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
        probabilities, embeddings, state = self.from_features(features, style)
        return probabilities, embeddings, *state

    def from_features(self, features: Features, style: Tensor) -> Encoded:
        """Run the heads and start the decoder, on images that are already encoded."""
        probabilities, embeddings, hint = self.heads.perceive(features, style)
        return Encoded(probabilities, embeddings, self.first_state(features, Prompt(style, hint)))
