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
    """Sees the image once, as its first state (Vinyals et al. 2015)."""

    def build(self, dim: int, hidden: int) -> None:
        """One LSTM."""
        self.see = nn.Linear(dim, hidden, bias=False)
        self.lstm = nn.LSTMCell(dim, hidden)

    def start(self, features: Features, prompt: Prompt) -> Sequence[Tensor]:
        """The regions' mean brings the prompt into the state."""
        regions, _, cell = super().start(features, prompt)
        cell = cell + self.see(regions.mean(1, keepdim=True))
        return regions, cell.tanh(), cell

    def advance(
        self, regions: Tensor, words: Tensor, hidden: Tensor, cell: Tensor
    ) -> Sequence[Tensor]:
        """Feed the LSTM the last word alone."""
        return lstm_step(self.lstm, self.embed(words[:, :, -1]), hidden, cell)


class AdaptiveLstm(NeuralDecoder):
    """May attend to a sentinel, its own memory, in place of the image (Lu et al. 2017).

    `hidden` is the output, then the LSTM's state.
    """

    def build(self, dim: int, hidden: int) -> None:
        """An LSTM, the sentinel's gate and the attention."""
        self.lstm = nn.LSTMCell(2 * dim, hidden)
        self.gate = nn.Linear(2 * dim + hidden, hidden)
        self.sentinel, self.look = nn.Linear(hidden, dim), nn.Linear(hidden, dim, bias=False)
        self.blend = nn.Linear(dim + hidden, hidden)

    def start(self, features: Features, prompt: Prompt) -> Sequence[Tensor]:
        """See `Decoder`."""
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
    """One LSTM chooses where to look, and a second speaks (Anderson et al. 2018).

    Each state is the speaker's, then the looker's.
    """

    def build(self, dim: int, hidden: int) -> None:
        """Both LSTMs."""
        self.looker = nn.LSTMCell(hidden + 2 * dim, hidden)
        self.look = nn.Linear(hidden, dim, bias=False)
        self.speaker = nn.LSTMCell(dim + hidden, hidden)

    def start(self, features: Features, prompt: Prompt) -> Sequence[Tensor]:
        """See `Decoder`."""
        regions, *states = super().start(features, prompt)
        return regions, *(torch.cat([state, state], -1) for state in states)

    def advance(
        self, regions: Tensor, words: Tensor, hidden: Tensor, cell: Tensor
    ) -> Sequence[Tensor]:
        """Step the looker, attend, and step the speaker."""
        speaker, looker = zip(hidden.chunk(2, -1), cell.chunk(2, -1))
        word = self.embed(words[:, :, -1])
        whole = regions.mean(1, keepdim=True).expand_as(word)
        looked = lstm_step(self.looker, torch.cat([speaker[0], whole, word], -1), *looker)
        context = attend(regions, self.look(looked[0]))
        spoken = lstm_step(self.speaker, torch.cat([context, looked[0]], -1), *speaker)
        return [torch.cat(pair, -1) for pair in zip(spoken, looked)]


class Transformer(NeuralDecoder):
    """Attends to its own words and to the regions, with no recurrence (Vaswani et al. 2017).

    `cell` stays the whole image's vector. Each step reads the caption again from its start.
    """

    def build(self, dim: int, hidden: int) -> None:
        """The layers, and the embeddings of words and positions."""
        self.project_words = nn.Linear(dim, hidden)
        self.positions = nn.Parameter(0.3 * torch.randn(POSITIONS, hidden))
        self.layers = nn.ModuleList(_Layer(hidden, dim) for _ in range(LAYERS))
        self.norm = nn.LayerNorm(hidden)

    def advance(
        self, regions: Tensor, words: Tensor, hidden: Tensor, cell: Tensor
    ) -> Sequence[Tensor]:
        """The last position's output."""
        return self._read(regions, words, cell)[:, :, -1], cell

    def forward(
        self, features: Features, prompt: Prompt, words: Tensor, going: Sequence[int]
    ) -> Tensor:
        """Teacher forcing, at all positions at once. Each group is cut to its longest caption."""
        regions, _, cell = self.start(features, prompt)
        states: list[Tensor] = []
        for first in range(0, len(words), GROUP):
            group, length = slice(first, first + GROUP), sum(count > first for count in going)
            read = self._read(regions[group], words[group, None, :length], cell[group])
            states.append(padded(self.predict(read[:, 0]), len(going)))
        return torch.cat(states)

    def _read(self, regions: Tensor, words: Tensor, cell: Tensor) -> Tensor:
        places = torch.arange(words.size(2), device=words.device)
        tokens = self.project_words(self.embed(words)) + self.positions[places] + cell[:, :, None]
        later = -1e4 * (places > places[:, None]).to(tokens.dtype)
        for layer in self.layers:
            tokens = layer(tokens, regions[:, None], later)
        return self.norm(tokens)


class _Layer(nn.Module):
    def __init__(self, width: int, region_dim: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.to_words, self.to_regions = _Attention(width, width), _Attention(width, region_dim)
        self.mlp = nn.Sequential(
            nn.Linear(width, 2 * width), nn.SiLU(), nn.Linear(2 * width, width)
        )

    def forward(self, tokens: Tensor, regions: Tensor, later: Tensor) -> Tensor:
        words = self.norms[0](tokens)
        tokens = tokens + self.to_words(words, words, later)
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
