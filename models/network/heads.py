"""The heads on the encoder's features: what a chip shows, and its vector for search.

A model that learnt from tagged tiles has `TagHeads`. One that learnt from captions and classes
alone, as in the paper, has `SceneHeads`.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...core.tags import EVEN_CHANCE
from ..folder import GREY_STYLE, PLANNED_STYLES, ModelSpec
from .checklist import broader_tags, tag_hint
from .encoder import Features, Standardise

QUESTIONS = 3  # Of each tag: is it there, is it the main thing, and would a caption name it?
REGION_HIDDEN = 256
MEANING_GAIN = 8.0  # From the cosine between a chip and a tag's name to a logit.
IMPOSSIBLE = -20.0  # A logit.


class HeadOutputs(NamedTuple):
    """What the heads predict for a batch."""

    logits: Tensor  # (batch, kinds of scene), or (batch, QUESTIONS, tags)
    embeddings: Tensor  # (batch, embedding_dim), of unit length

    @property
    def tag_answers(self) -> Tensor:
        """The tag heads' logits as uncalibrated chances."""
        present, main, named = self.logits.unbind(1)
        return torch.stack([present.sigmoid(), main.softmax(1), named.sigmoid()], dim=1)


class Perception(NamedTuple):
    """What the heads hand on: to the captioner, to search and to the decoder."""

    probabilities: Tensor  # See `Encoded`.
    embeddings: Tensor
    hint: Tensor  # See `Prompt`.


class SceneHeads(nn.Module):
    """Pooled features to one kind of scene, and to a search space of the model's own."""

    priors: Tensor  # (styles, scenes): what each style adds to the scene logits

    def __init__(self, spec: ModelSpec, channels: int) -> None:
        super().__init__()
        hidden = spec.architecture.heads_hidden or spec.architecture.hidden
        self.scale = Standardise(channels)
        self.trunk = _hidden_layer(channels, hidden)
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

    def embed(self, pooled: Tensor) -> Tensor:
        """Map (batch, channels) features to unit vectors for search."""
        return self(pooled).embeddings

    def perceive(self, features: Features, style: Tensor) -> Perception:
        """Return the chances of the kinds of scene, with the likeliest as the decoder's hint."""
        logits, embeddings = self(features.pooled)
        logits = logits + self.priors[style]
        return Perception(logits.softmax(dim=-1), embeddings, logits.argmax(1))


class TagHeads(nn.Module):
    """Features to every tag's chance, to a plan for the caption, and to the shared space."""

    meanings: Tensor  # (tags, embedding_dim): what each tag's name means, before any label
    slope: Tensor  # (tags,): with `intercept`, the Platt scaling of each tag's logit
    intercept: Tensor
    priors: Tensor  # (styles, tags): rules out the coloured things in a grey chip
    planned: Tensor  # (styles,): a benchmark's wording follows no plan
    implies: Tensor  # (tags, tags): to name "houses" is to name "buildings" too

    def __init__(self, spec: ModelSpec, grid_channels: int, pooled_channels: int) -> None:
        super().__init__()
        self._tags, self._decoding = len(spec.tags), spec.decoding
        hidden = spec.architecture.heads_hidden or spec.architecture.hidden
        self.scale, self.scale_regions = Standardise(pooled_channels), Standardise(grid_channels)
        self.trunk = _hidden_layer(pooled_channels, hidden)
        self.region_trunk = _hidden_layer(grid_channels, REGION_HIDDEN)
        self.whole = nn.Linear(hidden, self._tags * QUESTIONS)
        self.region = nn.Linear(REGION_HIDDEN, self._tags * QUESTIONS)
        self.search = nn.Linear(pooled_channels, spec.architecture.embedding_dim)
        self.register_buffer("meanings", torch.zeros(self._tags, self.search.out_features))
        self.register_buffer("slope", torch.ones(self._tags))
        self.register_buffer("intercept", torch.zeros(self._tags))
        unseen = [
            [style == GREY_STYLE and tag.coloured for tag in spec.tags] for style in spec.styles
        ]
        self.register_buffer("priors", IMPOSSIBLE * torch.tensor(unseen), persistent=False)
        planned = [style in PLANNED_STYLES for style in spec.styles]
        self.register_buffer("planned", torch.tensor(planned), persistent=False)
        is_noun = torch.tensor([not tag.coloured for tag in spec.tags])
        self.register_buffer("implies", is_noun[:, None] * broader_tags(spec.tags), False)

    def set_dropout(self, features: float, hidden: float) -> None:
        """Set the dropout probabilities of the inputs, and of the whole image's hidden units."""
        self.trunk[0], self.trunk[-1] = nn.Dropout(features), nn.Dropout(hidden)
        self.region_trunk[0], self.region_trunk[-1] = _ChannelDropout(features), nn.Dropout(0.0)

    def forward(self, features: Features) -> HeadOutputs:
        """Predict uncalibrated logits. A small thing needs to show in only one region."""
        whole = self.whole(self.trunk(self.scale(features.pooled))).float()
        regions = self.region(self.region_trunk(self.scale_regions(features.regions))).float()
        logits = (whole + regions.logsumexp(1)).view(-1, self._tags, QUESTIONS).transpose(1, 2)
        embeddings = self.embed(features.pooled)
        by_meaning = MEANING_GAIN * embeddings @ self.meanings.t()
        return HeadOutputs(logits + by_meaning[:, None], embeddings)

    def embed(self, pooled: Tensor) -> Tensor:
        """Map (batch, channels) features to unit vectors in the shared space."""
        return F.normalize(self.search(self.scale(pooled)).float(), dim=-1)

    def perceive(self, features: Features, style: Tensor) -> Perception:
        """Return calibrated chances, and plan which tags the caption will name."""
        logits, embeddings = self(features)
        present, main, named = logits.unbind(1)
        chances = (self.slope * present + self.intercept + self.priors[style]).sigmoid()
        # The main thing is one that the tile shows, if it shows any.
        main = (main + IMPOSSIBLE * (chances < EVEN_CHANCE) + self.priors[style]).softmax(1)
        first = torch.arange(self._tags, device=main.device) == main.argmax(1, keepdim=True)
        plan = self._plan(first, chances, named.sigmoid() + main)
        planned = self.planned[style][:, None]
        hint = tag_hint(first & planned, plan & planned, embeddings)
        return Perception(torch.stack([chances, main], dim=1), embeddings, hint)

    def _plan(self, first: Tensor, chances: Tensor, interest: Tensor) -> Tensor:
        """Flag the main tag, and the most interesting sure ones that no other implies."""
        rules = self._decoding
        interest = interest * (chances >= rules.min_chance) + 2 * first
        is_implied = (interest >= rules.min_interest).float() @ self.implies > 0
        interest = interest * (first | ~is_implied)
        least = interest.topk(min(rules.max_tags, self._tags)).values[:, -1:]
        return interest >= least.clamp(min=rules.min_interest)


class _ChannelDropout(nn.Dropout):
    """Drops the same channels in all of an image's regions, so that they compete on equal terms."""

    def forward(self, input: Tensor) -> Tensor:
        return input * super().forward(torch.ones_like(input[:, :1])) if self.training else input


def _hidden_layer(inputs: int, units: int) -> nn.Sequential:
    return nn.Sequential(nn.Dropout(0.3), nn.Linear(inputs, units), nn.SiLU(), nn.Dropout(0.2))
