"""The image encoder: a backbone with a head into the space of word vectors (section III-A)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...core.errors import ModelError
from ..folder import Architecture
from ..hub import DINOV2, RESNET18, SIGLIP2
from .dinov2 import DEPTH, Dinov2
from .efficientnet import EfficientNetTrunk
from .resnet import ResNet18
from .siglip import INPUT_PX, Siglip2

BACKBONES = (*(f"efficientnet-b{size}" for size in range(6)), DINOV2, RESNET18, SIGLIP2)
IMAGENET_MEAN, IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
MID_GREY = (127.5, 127.5, 127.5)  # As both mean and deviation, it scales pixels to -1 to 1.


class Features(NamedTuple):
    """The encoder's output for a batch of images, which the decoder and the heads read."""

    regions: Tensor  # (batch, regions, channels)
    pooled: Tensor  # (batch, channels)
    image: Tensor  # (batch, word_dim), unit length: the predicted mean word vector

    def take(self, rows: Tensor) -> Features:
        """Return the features of those rows of the batch."""
        return Features(self.regions[rows], self.pooled[rows], self.image[rows])


class Standardise(nn.Module):
    """Subtract a fixed mean and divide by a fixed deviation, along the last axis."""

    mean: Tensor
    std: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("std", torch.ones(channels))

    def fit(self, samples: Tensor) -> None:
        """Take the statistics from `samples`."""
        rows = samples.flatten(0, -2).float()
        deviation = rows.std(0)
        self.mean.copy_(rows.mean(0))
        # The floor keeps a channel that is nearly always zero from giving huge values.
        self.std.copy_(deviation.clamp(min=0.25 * deviation.mean().item() + 1e-6))

    def forward(self, values: Tensor) -> Tensor:
        """Standardise `values`."""
        return (values - self.mean) / self.std


class PixelScale(nn.Module):
    """Scales pixels that run from 0 to 255 as a pretrained backbone expects."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Sequence[float], std: Sequence[float]) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1), False)
        self.register_buffer("std", torch.tensor(std).view(3, 1, 1), False)

    def forward(self, pixels: Tensor) -> Tensor:
        """Scale a (batch, 3, height, width) batch."""
        return ((pixels - self.mean) / self.std).contiguous(memory_format=torch.channels_last)


class Encoder(nn.Module):
    """Pixels to region features and a predicted caption vector."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        name, self.input_px = architecture.backbone, architecture.input_px
        if name not in BACKBONES:
            raise ModelError(f"There is no backbone {name}. Choose from {', '.join(BACKBONES)}.")
        early, spread = architecture.early_layers, architecture.spread_layers
        for kind, layers, last in (("early", early, DEPTH - 1), ("spread", spread, DEPTH)):
            if layers and (
                name != DINOV2 or any(layer not in range(1, last + 1) for layer in layers)
            ):
                raise ModelError(
                    f"{name} has no {kind} layers {layers}. "
                    f"Give numbers from 1 to {last}, and only with {DINOV2}."
                )
        if name == SIGLIP2 and self.input_px != INPUT_PX:
            raise ModelError(f"{name} cannot take {self.input_px} px. Set input_px to {INPUT_PX}.")
        mean, std = (MID_GREY, MID_GREY) if name == SIGLIP2 else (IMAGENET_MEAN, IMAGENET_STD)
        self.scale = PixelScale(mean, std)
        self.region_side = architecture.region_side
        self.backbone: Dinov2 | Siglip2 | ResNet18 | EfficientNetTrunk
        if name == DINOV2:
            self.backbone = Dinov2(self.input_px, pool=2, early_layers=early, spread_layers=spread)
        elif name == SIGLIP2:
            self.backbone = Siglip2()
        elif name == RESNET18:
            self.backbone = ResNet18()
        else:
            self.backbone = EfficientNetTrunk(name, self.input_px)
        self.head = nn.Linear(self.backbone.pooled_channels, architecture.word_dim)

    def forward(self, pixels: Tensor) -> Features:
        """Encode (batch, 3, input_px, input_px) pixels that run from 0 to 255."""
        grid, pooled = self.backbone(self.scale(pixels))
        return self.to_features(self.regions(grid), pooled)

    def regions(self, grid: Tensor) -> Tensor:
        """Reshape a (batch, channels, side, side) grid to (batch, regions, channels)."""
        if self.region_side:
            grid = F.avg_pool2d(grid, max(1, int(grid.size(-1)) // self.region_side))
        return grid.flatten(2).transpose(1, 2)

    def to_features(self, regions: Tensor, pooled: Tensor) -> Features:
        """Bundle the backbone's outputs with the head's predicted mean word vector."""
        return Features(regions, pooled, F.normalize(self.head(pooled).float(), dim=-1))
