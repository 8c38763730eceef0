"""The replay memory, which lets teaching revisit training images without having them.

It holds a few hundred images' features, reduced to their principal components. No image can be
rebuilt from it.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save
from torch import Tensor

from ...models.inference.weights import quantize, read_tensors
from ...models.network.encoder import Features
from ..data.views import Views

IMAGES, REGIONS = 900, 22_500  # The most of each, so that the bundled models fit into the ZIP.
REGION_RANK, POOLED_RANK = 28, 160
JITTER = 0.25  # A recalled image moves by this share of the gap between two others.


@dataclass(frozen=True)
class _Compressed:
    """Probabilistic PCA: features are `mean`, plus `codes` times `basis`, plus noise."""

    mean: Tensor
    basis: Tensor  # (rank, channels), orthonormal
    codes: Tensor  # (images, [regions,] rank)
    noise: Tensor  # The deviation of what the basis misses, by channel.

    @classmethod
    def of(cls, features: Tensor, rank: int) -> _Compressed:
        rows = features.flatten(0, -2)
        mean = rows.mean(0)
        rows = rows - mean
        # In single precision, features that hardly vary can give a basis of NaNs.
        basis = torch.linalg.eigh((rows.t() @ rows).double())[1][:, -rank:].t().float()
        noise = (rows - rows @ basis.t() @ basis).std(0, correction=0)
        return cls(mean, basis, (features - mean) @ basis.t(), noise)

    def plus(self, features: Tensor) -> _Compressed:
        codes = (features.cpu() - self.mean) @ self.basis.t()
        return replace(self, codes=torch.cat([self.codes, codes]))

    def recall(self, images: Tensor, jitter: float) -> Tensor:
        one, other = self.codes[torch.randint(len(self.codes), (2, len(images)))]
        features = self.mean + (self.codes[images] + jitter * (one - other)) @ self.basis
        return features + self.noise * torch.randn_like(features)


@dataclass(frozen=True)
class ReplayMemory:
    """The regions and the pooled features of the same images."""

    regions: _Compressed
    pooled: _Compressed

    @classmethod
    def of(cls, views: Views, kinds: Tensor) -> ReplayMemory:
        """Compress one random view each of images drawn evenly from the (images,) `kinds`."""
        torch.manual_seed(0)
        classes = kinds + 1  # PAD becomes a class of its own.
        regions = views.take(slice(1)).regions.size(1)
        count = min(IMAGES, REGIONS // regions, len(classes))
        images = (1 / classes.bincount()[classes]).multinomial(count)
        features = views.draw(images)
        return cls(
            _Compressed.of(features.regions.cpu(), REGION_RANK),
            _Compressed.of(features.pooled.cpu(), POOLED_RANK),
        )

    @classmethod
    def load(cls, path: Path) -> ReplayMemory:
        """Read what `save` wrote."""
        parts: dict[str, dict[str, Tensor]] = {"regions": {}, "pooled": {}}
        for key, array in read_tensors(path).items():
            part, name = key.split(".")
            parts[part][name] = torch.tensor(array)
        regions, pooled = (_Compressed(**part) for part in parts.values())
        codes = regions.codes.unflatten(1, (-1, len(regions.basis)))
        return cls(replace(regions, codes=codes), pooled)

    def save(self, path: Path) -> None:
        """Write it, with the matrices in int8."""
        arrays: dict[str, np.ndarray] = {}
        for part, fields in vars(self).items():
            for name, tensor in vars(fields).items():
                flat = tensor.flatten(1) if tensor.ndim > 2 else tensor
                arrays |= quantize(f"{part}.{name}", flat.contiguous().numpy())
        path.write_bytes(save(arrays))

    def __len__(self) -> int:
        return len(self.pooled.codes)

    def plus(self, features: Features) -> ReplayMemory:
        """Return this memory with the images of `features` added."""
        return ReplayMemory(self.regions.plus(features.regions), self.pooled.plus(features.pooled))

    def recall(self, images: Tensor, jitter: float = JITTER) -> tuple[Tensor, Tensor]:
        """Sample regions and pooled features near those of `images`, with fresh noise each time."""
        return self.regions.recall(images, jitter), self.pooled.recall(images, jitter)
