"""Trains the tag heads on frozen features, and maps those features into the shared space."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from ...models.network.heads import HeadOutputs, TagHeads
from ..data.tags import TagTargets
from ..data.views import Views
from ..optim.loop import Stage, adamw
from ..optim.losses import tag_loss
from ..optim.precision import mixed_precision
from ..recipe import HeadsTraining

RIDGE = 0.02  # Beside the unit variance of each standardised feature.


class KnownEmbeddings(NamedTuple):
    """The images that the teacher has looked at, and their places in the shared space."""

    images: Tensor  # (count,)
    vectors: Tensor  # (count, embedding_dim)


def train_tag_heads(
    heads: TagHeads,
    targets: TagTargets,
    embeddings: KnownEmbeddings,
    views: Views,
    settings: HeadsTraining,
    stage: Stage,
) -> None:
    """Run or resume the stage."""
    sample, frequencies = views.subsample(), targets.frequencies
    heads.scale.fit(sample.pooled)
    heads.scale_regions.fit(sample.regions)
    heads.set_dropout(settings.feature_dropout, settings.dropout)
    _fit_embedding(heads, views, embeddings)
    # The heads start from the tags' frequencies, whatever the number of regions that they add up.
    start = (frequencies / sample.regions.size(1)).logit(1e-4)
    heads.whole.bias.data.view(len(start), -1).copy_(start[:, None])
    weights = targets.sampling_weights(settings.labelled_share)

    @mixed_precision(weights, settings.half)
    def losses(_progress: float) -> dict[str, Tensor]:
        images = weights.multinomial(settings.batch, replacement=True)
        logits = heads(views.draw(images, settings.unaltered_share)).logits
        return {
            "tags": tag_loss(logits, targets.values[images], targets.known[images], frequencies)
        }

    stage.fit(heads, [adamw(list(heads.parameters()), settings)], losses, len(weights))


@torch.no_grad()
def predict_tags(heads: TagHeads, views: Views) -> HeadOutputs:
    """Run the heads on the unaltered view of every image."""
    batches = (heads.eval()(views.take(images)) for images in views.batches())
    return HeadOutputs(*map(torch.cat, zip(*batches)))


@torch.no_grad()
def _fit_embedding(heads: TagHeads, views: Views, embeddings: KnownEmbeddings) -> None:
    """Fit the search layer by ridge regression."""
    images, targets = embeddings
    inputs = torch.cat([heads.scale(views.pooled(images, share)) for share in (1, 0)])
    outputs = targets.repeat(2, 1)
    centred, identity = inputs - inputs.mean(0), torch.eye(inputs.size(1), device=inputs.device)
    gram = centred.t() @ centred + RIDGE * len(inputs) * identity
    weight = torch.linalg.solve(gram, centred.t() @ outputs).t()
    heads.search.requires_grad_(False).weight.copy_(weight)
    heads.search.bias.copy_(outputs.mean(0) - weight @ inputs.mean(0))
