"""DINOv2's standardised features, as targets for distillation."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from ...models.folder import Architecture
from ...models.hub import DINOV2
from ...models.network.dinov2 import Dinov2
from ...models.network.encoder import Encoder, Standardise
from ..data.augment import warp
from ..data.corpus import Corpus
from ..data.examples import IMAGE_PX
from ..data.views import FrozenEncoder
from ..optim.precision import mixed_precision


class LiveTeacher:
    """Encodes each augmented batch with DINOv2. That is exact, and needs a GPU to keep up."""

    def __init__(self, corpus: Corpus) -> None:
        self._encoder = _dinov2(corpus.device)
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
    """Encodes each image once, unaugmented, and then crops and rotates its grid of features."""

    def __init__(self, corpus: Corpus, folder: Path) -> None:
        frozen = FrozenEncoder(_dinov2(corpus.device), folder / f"{DINOV2}-{IMAGE_PX}")
        self._grid, self._pooled = (
            features.to(corpus.device) for features in frozen.grids(corpus.examples)
        )
        step = 1 + len(self._grid) // 2048
        self._scale = _Scale(self._grid[::step].float(), self._pooled[::step].float())
        self.every_image = F.normalize(self._scale.pooled(self._pooled.float()), dim=-1)

    def __call__(self, images: Tensor, affines: Tensor) -> tuple[Tensor, Tensor]:
        """Return the grids of `images` warped by `affines`, with each one's class token."""
        grid = warp(self._grid[images].float(), affines)
        token = self._pooled[images, : Dinov2.grid_channels].float()
        return self._scale(grid, torch.cat([token, grid.mean((2, 3))], dim=1))


def _dinov2(device: str) -> Encoder:
    encoder = Encoder(Architecture(DINOV2, IMAGE_PX))
    encoder.backbone.load_pretrained()
    return encoder.to(device)


class _Scale:
    def __init__(self, grid: Tensor, pooled: Tensor) -> None:
        self.grid = Standardise(grid.size(1)).to(grid.device)
        self.pooled = Standardise(pooled.size(1)).to(grid.device)
        self.grid.fit(grid.movedim(1, -1))
        self.pooled.fit(pooled)

    def __call__(self, grid: Tensor, pooled: Tensor) -> tuple[Tensor, Tensor]:
        return self.grid(grid.movedim(1, -1)).movedim(-1, 1), self.pooled(pooled)
