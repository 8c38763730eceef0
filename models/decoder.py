"""The continuous-output decoder: an attending LSTM that predicts word vectors (section III-B)."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .encoder import Features, Standardise
from .folder import ModelSpec


def attend(regions: Tensor, queries: Tensor) -> Tensor:
    """Scaled dot-product attention over image regions (equations 2 to 4)."""
    scores = queries @ regions.transpose(1, 2) / regions.size(-1) ** 0.5  # (batch, beams, regions)
    return scores.softmax(dim=-1) @ regions


class Decoder(nn.Module):
    """Given an image and the words so far, predict the unit vector of the next word."""

    word_vectors: Tensor  # (vocabulary, word_dim): fixed GloVe rows of unit length
    may_follow: Tensor  # (vocabulary, vocabulary): the word pairs that a caption may use

    def __init__(self, spec: ModelSpec, grid_channels: int, pooled_channels: int) -> None:
        super().__init__()
        words, dim = len(spec.vocabulary), spec.architecture.word_dim
        hidden = spec.architecture.hidden
        self.register_buffer("word_vectors", torch.zeros(words, dim))
        self.register_buffer("may_follow", torch.ones(words, words, dtype=torch.bool))
        self.scale_regions = Standardise(grid_channels)
        self.scale_pooled = Standardise(pooled_channels)
        self.project_regions = nn.Linear(grid_channels, dim)
        self.project_pooled = nn.Linear(pooled_channels, hidden)
        self.styles = nn.Embedding(len(spec.styles), dim)
        self.query = nn.Linear(hidden, dim, bias=False)
        self.lstm = nn.LSTMCell(2 * dim, hidden)
        self.output = nn.Linear(hidden, dim)
        self.feature_dropout, self.dropout = nn.Dropout(0.0), nn.Dropout(0.5)
        self.word_gain = dim**0.5  # Gives a unit vector's coordinates unit variance.

    def start(self, features: Features, style: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the regions to attend over, and the LSTM's first (batch, 1, hidden) states.

        The style is added to every region, so each context vector carries it.
        """
        regions = self.project_regions(self.feature_dropout(self.scale_regions(features.regions)))
        cell = self.project_pooled(self.feature_dropout(self.scale_pooled(features.pooled)))
        return regions + self.styles(style)[:, None], cell.tanh()[:, None], cell[:, None]

    def advance(
        self, regions: Tensor, words: Tensor, hidden: Tensor, cell: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Feed one (batch, beams) word to the LSTM, and return its new states."""
        context = attend(regions, self.query(hidden))
        inputs = torch.cat([self.word_vectors[words] * self.word_gain, context], dim=-1)
        states = self.lstm(inputs.flatten(0, 1), (hidden.flatten(0, 1), cell.flatten(0, 1)))
        return states[0].view_as(hidden), states[1].view_as(cell)

    def predict(self, hidden: Tensor) -> Tensor:
        """The unit word vector that a hidden state stands for."""
        return F.normalize(self.output(self.dropout(hidden)), dim=-1)

    def forward(
        self, features: Features, style: Tensor, words: Tensor, going: Sequence[int]
    ) -> Tensor:
        """Teacher forcing: the (batch, length, word_dim) predictions that follow `words`.

        Captions come longest first, and `going` says how many reach each position. Skipping the
        others halves the work.
        """
        regions, hidden, cell = self.start(features, style)
        states = []
        for word, count in zip(words.split(1, dim=1), going):
            regions = regions[:count] if count < len(regions) else regions
            hidden, cell = self.advance(regions, word[:count], hidden[:count], cell[:count])
            states.append(hidden[:, 0])
        flat = self.predict(torch.cat(states))
        return nn.utils.rnn.pad_sequence(list(flat.split(list(going))))
