"""The decoders' interface, and the paper's decoder: an LSTM with attention (section III-B)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...core.text import STOP_WORDS
from ..folder import ModelSpec
from .encoder import Features, Standardise

FORBIDDEN = 1e4  # A cost that no real caption comes near.


class Prompt(NamedTuple):
    """What conditions a decoder beside the image."""

    style: Tensor  # (batch,) indices
    hint: Tensor  # What `tag_hint` returns, or (batch,) kinds of scene, which need `scene_hint`.

    def take(self, rows: Tensor) -> Prompt:
        """Return the prompts of those rows of the batch."""
        return Prompt(self.style[rows], self.hint[rows])


def attend(regions: Tensor, queries: Tensor) -> Tensor:
    """Return (batch, beams, dim) contexts by scaled dot-product attention (equations 2 to 4)."""
    scores = queries @ regions.transpose(1, 2) / regions.size(-1) ** 0.5  # (batch, beams, regions)
    return scores.softmax(dim=-1) @ regions


def lstm_step(lstm: nn.LSTMCell, inputs: Tensor, hidden: Tensor, cell: Tensor) -> Sequence[Tensor]:
    """Step an LSTM on (batch, beams, features) tensors, and return `hidden` and `cell`."""
    states = lstm(inputs.flatten(0, 1), (hidden.flatten(0, 1), cell.flatten(0, 1)))
    return states[0].view_as(hidden), states[1].view_as(cell)


def padded(rows: Tensor, count: int) -> Tensor:
    """Pad with zero rows up to `count`. `pad_sequence` would copy its gradient for each part."""
    return F.pad(rows, (0, 0, 0, count - rows.size(-2)))


class Decoder(nn.Module):
    """Given an image and the words so far, predict the next word.

    Its state is two (batch, beams, features) tensors, `hidden` and `cell`, whatever the family.
    """

    word_vectors: Tensor  # (vocabulary, word_dim): fixed GloVe rows of unit length
    may_follow: Tensor  # (vocabulary, vocabulary): the word pairs that a caption may use
    meaningful: Tensor  # (vocabulary,): all but the stop words
    ends_early: Tensor  # (vocabulary,): see `Decoding.early_endings`

    def __init__(self, spec: ModelSpec, pooled_channels: int) -> None:
        super().__init__()
        words = len(spec.vocabulary)
        self.softmax = spec.architecture.softmax
        self.register_buffer("word_vectors", torch.zeros(words, spec.architecture.word_dim))
        self.register_buffer("may_follow", torch.ones(words, words, dtype=torch.bool))
        meaningful = torch.tensor([word not in STOP_WORDS for word in spec.vocabulary])
        self.register_buffer("meaningful", meaningful, persistent=False)
        self.register_buffer("ends_early", torch.zeros(words, dtype=torch.bool), persistent=False)
        self.ends_early[spec.decoding.early_endings] = True
        self.scale_pooled = Standardise(pooled_channels)

    def start(self, features: Features, prompt: Prompt) -> Sequence[Tensor]:
        """Return the regions to attend over, and the first `hidden` and `cell` of one beam."""
        raise NotImplementedError

    def advance(
        self, regions: Tensor, words: Tensor, hidden: Tensor, cell: Tensor
    ) -> Sequence[Tensor]:
        """Return `hidden` and `cell` after the last of the (batch, beams, length) words."""
        raise NotImplementedError

    def predict(self, hidden: Tensor) -> Tensor:
        """Return the next word's unit vector or, with `softmax`, every word's logit."""
        raise NotImplementedError

    def rule_costs(self, words: Tensor, hidden: Tensor) -> Tensor | float:
        """Return what the family's own rules add to the (batch, beams, vocabulary) word costs."""
        return 0.0


class NeuralDecoder(Decoder):
    """The projections and the output layer that all learned families share."""

    def __init__(self, spec: ModelSpec, grid_channels: int, pooled_channels: int) -> None:
        super().__init__(spec, pooled_channels)
        dim, hidden = spec.architecture.word_dim, spec.architecture.hidden
        self.scale_regions = Standardise(grid_channels)
        self.project_regions = nn.Linear(grid_channels, dim)
        self.project_pooled = nn.Linear(pooled_channels, hidden)
        self.styles = nn.Embedding(len(spec.styles), dim)
        self.scenes = nn.Embedding(len(spec.scenes), dim) if spec.architecture.scene_hint else None
        self.output = nn.Linear(hidden, len(spec.vocabulary) if self.softmax else dim)
        self.feature_dropout, self.dropout = nn.Dropout(0.0), nn.Dropout(0.5)
        self.word_gain = dim**0.5  # Gives a unit vector's coordinates unit variance.
        self.build(dim, hidden)

    def build(self, dim: int, hidden: int) -> None:
        """Add the family's own layers."""
        raise NotImplementedError

    def start(self, features: Features, prompt: Prompt) -> Sequence[Tensor]:
        """Project the features, and add the prompt to every region so that contexts carry it."""
        regions = self.project_regions(self.feature_dropout(self.scale_regions(features.regions)))
        cell = self.project_pooled(self.feature_dropout(self.scale_pooled(features.pooled)))
        conditioning = self.styles(prompt.style)
        if self.scenes is not None:
            conditioning = conditioning + self.scenes(prompt.hint)
        return regions + conditioning[:, None], cell.tanh()[:, None], cell[:, None]

    def embed(self, words: Tensor) -> Tensor:
        """Look up the (..., word_dim) input vectors of word ids."""
        return self.word_vectors[words] * self.word_gain

    def predict(self, hidden: Tensor) -> Tensor:
        """Apply the output layer to the first `architecture.hidden` features of `hidden`."""
        output = self.output(self.dropout(hidden[..., : self.output.in_features]))
        return output if self.softmax else F.normalize(output, dim=-1)

    def forward(
        self, features: Features, prompt: Prompt, words: Tensor, batch_sizes: Sequence[int]
    ) -> Tensor:
        """Predict the (batch, length, outputs) successors of `words`, by teacher forcing.

        Captions come longest first, and `batch_sizes` says how many reach each position, as in a
        `PackedSequence`. Skipping the padding halves the work.
        """
        regions, hidden, cell = self.start(features, prompt)
        states = []
        for length, count in enumerate(batch_sizes, 1):
            regions = regions[:count] if count < len(regions) else regions
            prefix = words[:count, None, :length]
            hidden, cell = self.advance(regions, prefix, hidden[:count], cell[:count])
            states.append(hidden[:, 0])
        flat = self.predict(torch.cat(states))
        return torch.stack(
            [padded(part, len(words)) for part in flat.split(list(batch_sizes))], dim=1
        )


class AttentionLstm(NeuralDecoder):
    """The paper's decoder."""

    def build(self, dim: int, hidden: int) -> None:
        """Add the LSTM, and the projection of its state into an attention query."""
        self.query = nn.Linear(hidden, dim, bias=False)
        self.lstm = nn.LSTMCell(2 * dim, hidden)

    def advance(
        self, regions: Tensor, words: Tensor, hidden: Tensor, cell: Tensor
    ) -> Sequence[Tensor]:
        """Feed the LSTM the last word and what its previous state attends to."""
        context = attend(regions, self.query(hidden))
        inputs = torch.cat([self.embed(words[:, :, -1]), context], dim=-1)
        return lstm_step(self.lstm, inputs, hidden, cell)
