"""What SigLIP 2 says of the training images: their place in the shared space, and their tags."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import torch

from ...models.folder import ModelSpec
from ...models.network.heads import TagHeads
from ...models.network.siglip import Siglip2
from ..data.corpus import Corpus
from ..data.tags import TagTargets
from ..optim.loop import Stage
from ..recipe import HeadsTraining, Recipe
from ..space.projection import Projection
from .distillation import TEACHER, frozen_teacher
from .selection import teacher_sample
from .tag_heads import KnownEmbeddings, predict_tags, train_tag_heads


class Teacher:
    """SigLIP 2's features of those images of a corpus that a recipe shows it."""

    def __init__(self, corpus: Corpus, checkpoints: Path, recipe: Recipe) -> None:
        sample = teacher_sample(corpus.examples, recipe.teacher_images)
        examples = [corpus.examples[image] for image in sample]
        self._views = frozen_teacher(checkpoints, corpus.device, recipe.int8).views(examples)
        pooled = torch.cat([self._views.pooled(images) for images in self._views.batches()])
        self.embeddings = KnownEmbeddings(
            torch.tensor(sample, device=corpus.device),
            Projection.load().of_images(pooled).to(corpus.device),
        )

    def complete(
        self, spec: ModelSpec, labels: TagTargets, settings: HeadsTraining, stage: Stage
    ) -> TagTargets:
        """Train tag heads on the features, and add their answers to the `labels`."""
        images, vectors = self.embeddings
        torch.manual_seed(stage.seed)
        channels = Siglip2.grid_channels, Siglip2.pooled_channels
        heads = TagHeads(replace(spec, architecture=TEACHER), *channels).to(labels.values.device)
        if not stage.restore(heads):
            embeddings = KnownEmbeddings(torch.arange(len(images), device=images.device), vectors)
            train_tag_heads(heads, labels.take(images), embeddings, self._views, settings, stage)
        return labels.completed_by(images, predict_tags(heads, self._views).tag_answers)
