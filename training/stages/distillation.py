"""SigLIP 2's standardised features, as targets for distillation."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor

from ...models.folder import Architecture
from ...models.hub import SIGLIP2
from ...models.network.encoder import Encoder, Standardise
from ..data.augment import warp
from ..data.corpus import Corpus
from ..data.examples import IMAGE_PX
from ..data.views import FrozenEncoder
from ..optim.precision import mixed_precision
from ..recipe import Recipe
from .selection import teacher_sample

TEACHER = Architecture(SIGLIP2, IMAGE_PX, tags=True)


def frozen_teacher(checkpoints: Path, device: str, int8: bool = False) -> FrozenEncoder:
    """Load the teacher, with its features cached among the checkpoints."""
    with torch.random.fork_rng():  # Building a network draws numbers that a batch may need.
        encoder = Encoder(TEACHER)
    encoder.backbone.load_pretrained()
    return FrozenEncoder(encoder.to(device), checkpoints / f"{SIGLIP2}-{IMAGE_PX}", int8=int8)


class LiveTeacher:
    """Encodes each augmented batch. That is exact, and needs a GPU to keep up."""

    def __init__(self, corpus: Corpus, checkpoints: Path) -> None:
        self._encoder = frozen_teacher(checkpoints, corpus.device).encoder
        self._scale = _Scale(*self._encode(corpus.pixels[:: 1 + len(corpus.pixels) // 512]))

    def __call__(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return the standardised (batch, channels, side, side) grid and pooled features."""
        return self._scale(*self._encode(pixels))

    @torch.no_grad()
    def _encode(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        with mixed_precision(pixels):
            grid, pooled = self._encoder.backbone(self._encoder.scale(pixels.float()))
        return grid.float(), pooled.float()


class CachedTeacher:
    """Encodes a sample's images once, unaugmented, and then crops and rotates their grids."""

    def __init__(self, corpus: Corpus, checkpoints: Path, recipe: Recipe) -> None:
        sample = teacher_sample(corpus.examples, recipe.teacher_images)
        self.images = torch.tensor(sample, device=corpus.device)
        examples = [corpus.examples[image] for image in sample]
        features = frozen_teacher(checkpoints, corpus.device, recipe.int8).grids(examples)
        self._grid, self._pooled = (part.to(corpus.device) for part in features)
        step = 1 + len(self._grid) // 2048
        self._scale = _Scale(self._grid[::step].float(), self._pooled[::step].float())

    def __call__(self, images: Tensor, affines: Tensor) -> tuple[Tensor, Tensor]:
        """Return the grids of the sample's `images` warped by `affines`, and their embeddings."""
        rows = torch.searchsorted(self.images, images)
        return self._scale(warp(self._grid[rows].float(), affines), self._pooled[rows].float())


class _Scale:
    def __init__(self, grid: Tensor, pooled: Tensor) -> None:
        self.grid = Standardise(grid.size(1)).to(grid.device)
        self.pooled = Standardise(pooled.size(1)).to(grid.device)
        self.grid.fit(grid.movedim(1, -1))
        self.pooled.fit(pooled)

    def __call__(self, grid: Tensor, pooled: Tensor) -> tuple[Tensor, Tensor]:
        return self.grid(grid.movedim(1, -1)).movedim(-1, 1), self.pooled(pooled)
