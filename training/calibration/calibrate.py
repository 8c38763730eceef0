"""Fits a model's chances and its confidence on held-out examples, by Platt scaling."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from ...core.tags import TagSet
from ...models.folder import ModelSpec
from ...models.inference.readers import named_scenes, reader_for
from ...models.network.heads import TagHeads
from ...models.network.network import Network
from ..data.examples import Example
from ..data.scenes import read_scenes
from ..data.tags import TagTargets
from ..data.views import FrozenEncoder, Views
from ..optim.lbfgs import minimise
from ..stages.tag_heads import predict_tags

MIN_IMAGES = 20
MIN_POSITIVES = 5  # With fewer held-out tiles of a tag, its chances cannot be checked.
SHRINKAGE = (40.0, 4.0)  # How firmly a tag's own slope and intercept are held to the common ones.


def calibrate(
    network: Network, spec: ModelSpec, frozen: FrozenEncoder, examples: Sequence[Example]
) -> ModelSpec:
    """Calibrate the network's tag heads in place, and return `spec` with its confidence fitted."""
    _, kinds = read_scenes()
    examples = [e for e in examples if (e.tags if spec.tags else e.label in kinds)]
    if len(examples) < MIN_IMAGES:
        return replace(spec, tags=[replace(tag, calibrated=False) for tag in spec.tags])
    # A benchmark's images are centred on their subject, so only altered ones stand in for a grid.
    view = 0 if spec.tags else 1
    views = frozen.views(examples, view + 1)
    if isinstance(network.heads, TagHeads):
        spec = _calibrate_tags(network.heads, spec, views, examples)
    probabilities, captions = views.infer(network, spec, spec.default_style, view)
    if spec.tags:
        tags = TagSet(spec.tags)
        right = [is_right(" ".join(words), e, tags) for words, e in zip(captions, examples)]
    else:
        named = named_scenes(captions, spec.scenes)
        right = [bool(flags[kinds[e.label]]) for flags, e in zip(named, examples)]
    log_odds = [said.log_odds for said in map(reader_for(spec).read, probabilities, captions)]
    line = platt(torch.tensor(log_odds)[:, None], torch.tensor(right)[:, None].float())
    return replace(spec, calibration=[round(value, 3) for value in line.flatten().tolist()])


def is_right(caption: str, example: Example, tags: TagSet) -> bool:
    """Tell whether a caption names the example's main thing, and nothing that is absent."""
    named = tags.named(caption)
    possible = {tags.numbers[name] for name in (*example.tags, *example.maybe)}
    return tags.numbers[example.tags[0]] in tags.related(named) and possible.issuperset(named)


def platt(logits: Tensor, outcomes: Tensor, known: Tensor | None = None) -> Tensor:
    """Fit (2, columns) slopes and intercepts to (samples, columns) logits and outcomes.

    All columns share a line. Each departs from it only as far as its own samples warrant.
    """
    identity, firmness = torch.tensor([[1.0], [0.0]]), torch.tensor(SHRINKAGE)[:, None]

    def lines(changes: Tensor) -> Tensor:
        return identity + changes[:, :1] + changes[:, 1:]

    def loss(changes: Tensor) -> Tensor:
        slope, intercept = lines(changes)
        scaled = slope * logits + intercept
        misfit = F.binary_cross_entropy_with_logits(scaled, outcomes, known, reduction="sum")
        return misfit + changes[:, 0].square().sum() + (firmness * changes[:, 1:] ** 2).sum()

    return lines(minimise(loss, torch.zeros(2, 1 + logits.size(1))))


def _calibrate_tags(
    heads: TagHeads, spec: ModelSpec, views: Views, examples: Sequence[Example]
) -> ModelSpec:
    labels = TagTargets.of(examples, TagSet(spec.tags))
    present, known = labels.values[:, 0], labels.known[:, 0]
    slope, intercept = platt(predict_tags(heads, views).logits[:, 0].cpu(), present, known)
    heads.slope.copy_(slope)
    heads.intercept.copy_(intercept)
    checked = (present.sum(0) >= MIN_POSITIVES).tolist()
    return replace(spec, tags=[replace(t, calibrated=ok) for t, ok in zip(spec.tags, checked)])
