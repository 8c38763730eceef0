"""DINOv2's standardised features, as targets for distillation."""

from __future__ import annotations

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F
from tqdm import tqdm

from ..models.dinov2 import Dinov2
from ..models.encoder import ImageNetScale, Standardise
from .augment import warp
from .corpus import IMAGE_PX, Corpus
from .loop import save_tensors

SHARD = 512  # Images to a file of the cache.


class LiveTeacher:
    """Looks at each altered image. That is exact, and needs a GPU to keep up."""

    def __init__(self, corpus: Corpus) -> None:
        self._net = _Dinov2OnBytes(corpus, pool=1)
        sample = corpus.pixels[:: 1 + len(corpus.pixels) // 512]
        self._scale = _Scale(*self._net(sample))

    def __call__(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The (batch, channels, side, side) grid and the pooled features."""
        return self._scale(*self._net(pixels))


class CachedTeacher:
    """Looks at each unaltered image once, and then crops and turns its grid of features."""

    def __init__(self, corpus: Corpus, folder: Path) -> None:
        self._grid, self._pooled = cached_features(corpus, folder)
        step = 1 + len(self._grid) // 2048
        self._scale = _Scale(self._grid[::step].float(), self._pooled[::step].float())
        self.every_image = F.normalize(self._scale.pooled(self._pooled.float()), dim=-1)

    def __call__(self, images: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        """The features of `images` within `frames`. The class token is the whole image's."""
        grid = warp(self._grid[images].float(), frames)
        token = self._pooled[images, : Dinov2.grid_channels].float()
        return self._scale(grid, torch.cat([token, grid.mean((2, 3))], dim=1))


def cached_features(corpus: Corpus, folder: Path) -> tuple[Tensor, Tensor]:
    """Each unaltered image's 8 by 8 grid and pooled features, which are kept in `folder`."""
    net, shards = None, []
    for start in tqdm(range(0, len(corpus.examples), SHARD), desc="DINOv2", mininterval=2):
        file = folder / f"dinov2-{corpus.digest}-{start}.safetensors"
        if not file.exists():
            net = net or _Dinov2OnBytes(corpus, pool=2)
            grids, pooled = zip(*map(net, corpus.pixels[start : start + SHARD].split(8)))
            save_tensors(
                {"grid": torch.cat(grids).half(), "pooled": torch.cat(pooled).half()}, file
            )
        shards.append(load_file(file, corpus.device))
    return torch.cat([it["grid"] for it in shards]), torch.cat([it["pooled"] for it in shards])


class _Dinov2OnBytes:
    def __init__(self, corpus: Corpus, pool: int) -> None:
        self._dtype = torch.bfloat16 if corpus.device == "cuda" else torch.float32
        self._net, self._scale = Dinov2(IMAGE_PX, pool), ImageNetScale().to(corpus.device)
        self._net.load_pretrained()
        self._net.to(corpus.device, self._dtype)

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        grid, pooled = self._net(self._scale(pixels.float()).to(self._dtype))
        return grid.float(), pooled.float()


class _Scale:
    def __init__(self, grid: Tensor, pooled: Tensor) -> None:
        self.grid = Standardise(grid.size(1)).to(grid.device)
        self.pooled = Standardise(pooled.size(1)).to(grid.device)
        self.grid.fit(grid.movedim(1, -1))
        self.pooled.fit(pooled)

    def __call__(self, grid: Tensor, pooled: Tensor) -> tuple[Tensor, Tensor]:
        return self.grid(grid.movedim(1, -1)).movedim(-1, 1), self.pooled(pooled)
