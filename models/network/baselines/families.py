"""The other families of learned decoder, to compare with the paper's."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..decoder import NeuralDecoder, Prompt, attend, lstm_step, padded
from ..encoder import Features

LAYERS, HEADS, POSITIONS = 2, 4, 128
GROUP = 16


class PlainLstm(NeuralDecoder):
    """An LSTM that gets the image once, as its initial state (Vinyals et al. 2015)."""

    def build(self, dim: int, hidden: int) -> None:
        """Add the LSTM, and a projection of the regions' mean into its state."""
        self.see = nn.Linear(dim, hidden, bias=False)
        self.lstm = nn.LSTMCell(dim, hidden)

    def start(self, features: Features, prompt: Prompt) -> Sequence[Tensor]:
        """Add the regions' mean, which carries the prompt, to the initial state."""
        regions, _, cell = super().start(features, prompt)
        cell = cell + self.see(regions.mean(1, keepdim=True))
        return regions, cell.tanh(), cell

    def advance(
        self, regions: Tensor, words: Tensor, hidden: Tensor, cell: Tensor
    ) -> Sequence[Tensor]:
        """Feed the LSTM the last word alone."""
        return lstm_step(self.lstm, self.embed(words[:, :, -1]), hidden, cell)


class AdaptiveLstm(NeuralDecoder):
    """Attends to the regions or to a visual sentinel (Lu et al. 2017).

    `hidden` is the layer's output concatenated with the LSTM's hidden state.
    """

    def build(self, dim: int, hidden: int) -> None:
        """Add the LSTM, the sentinel's gate and the attention."""
        self.lstm = nn.LSTMCell(2 * dim, hidden)
        self.gate = nn.Linear(2 * dim + hidden, hidden)
        self.sentinel, self.look = nn.Linear(hidden, dim), nn.Linear(hidden, dim, bias=False)
        self.blend = nn.Linear(dim + hidden, hidden)

    def start(self, features: Features, prompt: Prompt) -> Sequence[Tensor]:
        """Start both halves of `hidden` from the same state."""
        regions, hidden, cell = super().start(features, prompt)
        return regions, torch.cat([hidden, hidden], -1), cell

    def advance(
        self, regions: Tensor, words: Tensor, hidden: Tensor, cell: Tensor
    ) -> Sequence[Tensor]:
        """Step, then attend over the regions and the sentinel together."""
        word, before = self.embed(words[:, :, -1]), hidden.chunk(2, -1)[1]
        inputs = torch.cat([word, regions.mean(1, keepdim=True).expand_as(word)], -1)
        hidden, cell = lstm_step(self.lstm, inputs, before, cell)
        sentinel = self.sentinel(self.gate(torch.cat([inputs, before], -1)).sigmoid() * cell.tanh())
        query = self.look(hidden) / self.word_gain
        scores = [query @ regions.transpose(1, 2), (query * sentinel).sum(-1, keepdim=True)]
        weights = torch.cat(scores, -1).softmax(-1)
        context = weights[..., :-1] @ regions + weights[..., -1:] * sentinel
        return torch.cat([self.blend(torch.cat([context, hidden], -1)).tanh(), hidden], -1), cell


class UpDownLstm(NeuralDecoder):
    """An attention LSTM, `looker`, and a language LSTM, `speaker` (Anderson et al. 2018).

    `hidden` and `cell` each concatenate the language LSTM's state and the attention LSTM's.
    """

    def build(self, dim: int, hidden: int) -> None:
        """Add both LSTMs, and the attention's query."""
        self.looker = nn.LSTMCell(hidden + 2 * dim, hidden)
        self.look = nn.Linear(hidden, dim, bias=False)
        self.speaker = nn.LSTMCell(dim + hidden, hidden)

    def start(self, features: Features, prompt: Prompt) -> Sequence[Tensor]:
        """Start both LSTMs from the same state."""
        regions, *states = super().start(features, prompt)
        return regions, *(torch.cat([state, state], -1) for state in states)

    def advance(
        self, regions: Tensor, words: Tensor, hidden: Tensor, cell: Tensor
    ) -> Sequence[Tensor]:
        """Step the attention LSTM, attend, and step the language LSTM."""
        speaker, looker = zip(hidden.chunk(2, -1), cell.chunk(2, -1))
        word = self.embed(words[:, :, -1])
        mean_region = regions.mean(1, keepdim=True).expand_as(word)
        looked = lstm_step(self.looker, torch.cat([speaker[0], mean_region, word], -1), *looker)
        context = attend(regions, self.look(looked[0]))
        spoken = lstm_step(self.speaker, torch.cat([context, looked[0]], -1), *speaker)
        return [torch.cat(pair, -1) for pair in zip(spoken, looked)]


class Transformer(NeuralDecoder):
    """Attends to its own words and to the regions, with no recurrence (Vaswani et al. 2017).

    `cell` stays the whole image's vector. Each step reads the caption again from its start.
    """

    def build(self, dim: int, hidden: int) -> None:
        """Add the layers, and the embeddings of words and positions."""
        self.project_words = nn.Linear(dim, hidden)
        self.positions = nn.Parameter(0.3 * torch.randn(POSITIONS, hidden))
        self.layers = nn.ModuleList(_Layer(hidden, dim) for _ in range(LAYERS))
        self.norm = nn.LayerNorm(hidden)

    def advance(
        self, regions: Tensor, words: Tensor, hidden: Tensor, cell: Tensor
    ) -> Sequence[Tensor]:
        """Return the output at the last position as `hidden`."""
        return self._transform(regions, words, cell)[:, :, -1], cell

    def forward(
        self, features: Features, prompt: Prompt, words: Tensor, batch_sizes: Sequence[int]
    ) -> Tensor:
        """Predict all positions at once, in groups that are each cut to their longest caption."""
        regions, _, cell = self.start(features, prompt)
        states: list[Tensor] = []
        for first in range(0, len(words), GROUP):
            group, length = slice(first, first + GROUP), sum(count > first for count in batch_sizes)
            outputs = self._transform(regions[group], words[group, None, :length], cell[group])
            states.append(padded(self.predict(outputs[:, 0]), len(batch_sizes)))
        return torch.cat(states)

    def _transform(self, regions: Tensor, words: Tensor, cell: Tensor) -> Tensor:
        positions = torch.arange(words.size(2), device=words.device)
        tokens = (
            self.project_words(self.embed(words)) + self.positions[positions] + cell[:, :, None]
        )
        causal_mask = -1e4 * (positions > positions[:, None]).to(tokens.dtype)
        for layer in self.layers:
            tokens = layer(tokens, regions[:, None], causal_mask)
        return self.norm(tokens)


class _Layer(nn.Module):
    def __init__(self, width: int, region_dim: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.to_words, self.to_regions = _Attention(width, width), _Attention(width, region_dim)
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor, regions: Tensor, causal_mask: Tensor) -> Tensor:
        words = self.norms[0](tokens)
        tokens = tokens + self.to_words(words, words, causal_mask)
        tokens = tokens + self.to_regions(self.norms[1](tokens), regions, 0.0)
        return tokens + self.mlp(self.norms[2](tokens))


class _Attention(nn.Module):
    """Multi-head attention on (batch, beams, length, width). PyTorch's own has no axis of beams."""

    def __init__(self, width: int, source_dim: int) -> None:
        super().__init__()
        self.query, self.out = nn.Linear(width, width), nn.Linear(width, width)
        self.key, self.value = nn.Linear(source_dim, width), nn.Linear(source_dim, width)
        self.scale = (width // HEADS) ** -0.5

    def forward(self, tokens: Tensor, source: Tensor, mask: Tensor | float) -> Tensor:
        query, key, value = (
            torch.stack(part.chunk(HEADS, -1), dim=2)  # (batch, beams, heads, length, width)
            for part in (self.query(tokens), self.key(source), self.value(source))
        )
        heads = (self.scale * query @ key.transpose(3, 4) + mask).softmax(-1) @ value
        return self.out(heads.transpose(2, 3).flatten(3))
