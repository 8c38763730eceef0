"""The decoder of a model with tags: it names the tags of its plan, and no others.

As in the neural checklist of Kiddon et al. (2016), it is told at each word what is left to name.
"""

from __future__ import annotations

from collections.abc import Container, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...core.tags import Tag, TagSet
from ...core.text import ARTICLES, COLOURS, singular, tokens
from ..folder import EOS_ID, GREY_STYLE, ModelSpec
from .decoder import FORBIDDEN, AttentionLstm, Prompt, attend, lstm_step
from .encoder import Features

EMBEDDING_GAIN = 3.0  # Makes an embedding about as long as a plan's flags.
OMISSION = 0.4  # The cost of ending a caption, for each tag that it has yet to name.


def tag_hint(first: Tensor, plan: Tensor, embeddings: Tensor) -> Tensor:
    """Join embeddings to the (batch, tags) flags of the tag to name first, and of all to name."""
    flags = torch.stack([first.float(), plan.float()], dim=2)  # A tag that is taught comes last.
    return torch.cat([EMBEDDING_GAIN * embeddings, flags.flatten(1)], dim=1)


def broader_tags(tags: Sequence[Tag]) -> Tensor:
    """Return a (tags, tags) matrix with a 1 where the row's tag is a kind of the column's."""
    return torch.tensor([[float(kind.kind_of == tag.name) for tag in tags] for kind in tags])


class ChecklistLstm(AttentionLstm):
    """Its `hidden` is the LSTM's, then flags: the tags left to name, those allowed, and grey."""

    contexts: Tensor  # (vocabulary,): each word's row of `claims`
    claims: Tensor  # (contexts, vocabulary): the tag that the next word names, or else -1
    stems: Tensor  # (vocabulary,): a number that a noun shares with its plural
    broader: Tensor  # See `broader_tags`.
    colours: Tensor  # (vocabulary,) flags, as are the next three
    articles: Tensor
    modifiers: Tensor
    plurals: Tensor
    grey: Tensor  # (styles,) flags

    def __init__(self, spec: ModelSpec, grid_channels: int, pooled_channels: int) -> None:
        super().__init__(spec, grid_channels, pooled_channels)
        shape, tags = spec.architecture, len(spec.tags)
        self._sizes = [shape.hidden, tags, tags, 1]
        self.plan = nn.Linear(shape.embedding_dim + 2 * tags, shape.word_dim + shape.hidden)
        self.left = nn.Linear(tags, shape.word_dim, bias=False)
        numbers = {singular(word): number for number, word in enumerate(spec.vocabulary)}
        contexts, claims = _claims(spec.vocabulary, TagSet(spec.tags))
        for name, values in {
            "contexts": contexts,
            "claims": claims,
            "stems": torch.tensor([numbers[singular(word)] for word in spec.vocabulary]),
            "broader": broader_tags(spec.tags),
            "colours": _flags(spec.vocabulary, COLOURS),
            "articles": _flags(spec.vocabulary, ARTICLES),
            "modifiers": _flags(spec.vocabulary, spec.modifiers),
            "plurals": _flags(spec.vocabulary, spec.plurals),
            "grey": _flags(spec.styles, [GREY_STYLE]),
        }.items():
            self.register_buffer(name, values, persistent=False)

    def start(self, features: Features, prompt: Prompt) -> Sequence[Tensor]:
        """Add the hint to the regions and to the first state, with the whole plan left to name."""
        regions, _, cell = super().start(features, prompt)
        hint = self.plan(prompt.hint)[:, None]
        to_regions, to_cell = hint.split([regions.size(2), cell.size(2)], dim=2)
        cell, plan = cell + to_cell, prompt.hint[:, None, 1 - 2 * self._sizes[1] :: 2]
        grey = self.grey[prompt.style][:, None, None]
        allowed = (plan + plan @ self.broader).clamp(max=1)
        return regions + to_regions, _joined(cell.tanh(), plan, allowed, grey), cell

    def advance(
        self, regions: Tensor, words: Tensor, hidden: Tensor, cell: Tensor
    ) -> Sequence[Tensor]:
        """Tick off what the last word names, and feed the LSTM what is left with that word."""
        hidden, left, allowed, grey = hidden.split(self._sizes, dim=2)
        before, last = words[:, :, -2:][:, :, :1], words[:, :, -1:]
        named = self.claims[self.contexts[before], last]
        left = left * (torch.arange(self._sizes[1], device=words.device) != named)
        context = attend(regions, self.query(hidden)) + 3 * self.left(left)
        inputs = torch.cat([self.embed(last[:, :, 0]), context], dim=-1)
        hidden, cell = lstm_step(self.lstm, inputs, hidden, cell)
        return _joined(hidden, left, allowed, grey), cell

    def rule_costs(self, words: Tensor, hidden: Tensor) -> Tensor:
        """Forbid an unplanned tag, a tag's word twice, colour in grey, and "a small fields"."""
        _, left, allowed, grey = hidden.float().split(self._sizes, dim=2)
        claims = self.claims[self.contexts[words[:, :, -1]]].long()  # (batch, beams, vocabulary)
        unplanned = F.pad(1 - allowed, (1, 0)).gather(2, claims + 1)
        said = torch.zeros_like(unplanned).scatter(2, self.stems[words], 1.0)
        repeated = said.gather(2, self.stems.expand_as(said)) * (claims >= 0)
        disagrees = self._awaits_singular(words) & self.plurals
        has_plan = allowed.amax(2, keepdim=True)
        broken = has_plan * (unplanned + repeated + disagrees) + grey * self.colours
        ends = torch.arange(len(self.stems), device=words.device) == EOS_ID
        return FORBIDDEN * broken + OMISSION * left.sum(2, keepdim=True) * ends

    def _awaits_singular(self, words: Tensor) -> Tensor:
        """Flag the (batch, beams, 1) beams in which only modifiers have followed "a" or "an"."""
        places = torch.ones_like(words).cumsum(2).float() * ~self.modifiers[words]
        return self.articles[words.gather(2, places.argmax(2, keepdim=True))]


def _flags(words: Sequence[str], members: Container[str]) -> Tensor:
    return torch.tensor([word in members for word in words])


def _joined(hidden: Tensor, *flags: Tensor) -> Tensor:
    return torch.cat([hidden, *(part.to(hidden.dtype) for part in flags)], dim=2)


def _claims(vocabulary: Sequence[str], tags: TagSet) -> tuple[Tensor, Tensor]:
    """Tabulate what each word names after each other: "field" is no farmland after "soccer"."""
    phrases = (tokens(phrase) for tag in tags.tags for phrase in (*tag.synonyms, *tag.narrower))
    pairs = {(singular(words[0]), singular(words[1])) for words in phrases if len(words) == 2}
    openers = ["", *sorted({first for first, _ in pairs})]
    stems = [*map(singular, vocabulary)]

    def newly_named(before: str, word: str) -> int:
        already = tags.named(before)
        return next((n for n in tags.named(f"{before} {word}") if n not in already), -1)

    claims = torch.tensor([newly_named("", word) for word in vocabulary]).repeat(len(openers), 1)
    for first, second in pairs:
        followers = [number for number, stem in enumerate(stems) if stem == second]
        claims[openers.index(first), followers] = newly_named(first, second)
    contexts = [openers.index(stem) if stem in openers else 0 for stem in stems]
    return torch.tensor(contexts), claims.short()
