"""The frozen encoder's features for several augmented views of each image."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ...models.folder import ModelSpec
from ...models.inference.decoding import decode
from ...models.network.encoder import Encoder, Features
from ...models.network.network import Network
from ...models.network.siglip import Siglip2
from ..optim.precision import mixed_precision
from .augment import add_harsh_conditions, add_weather, random_affines, resize, warp
from .examples import IMAGE_PX, Example, load_pixels
from .feature_cache import BackboneFeatures, cached_features
from .int8_tower import Int8Tower


@dataclass(frozen=True)
class FrozenEncoder:
    """An encoder whose backbone has stopped learning, and where its features are kept."""

    encoder: Encoder
    cache: Path  # Named after all that decides the backbone's weights.
    harsh_share: float = 0.0
    smallest_crop: float = 0.55
    altered_share: float = 0.0  # See `Recipe`, as for the two before and the next.
    int8: bool = False

    def grids(self, examples: Sequence[Example], view: int = 0) -> BackboneFeatures:
        """Return the backbone's (images, channels, side, side) grids and pooled features."""
        harsh = f"-harsh-{self.harsh_share}" if view and self.harsh_share else ""
        crop = f"-crop-{self.smallest_crop}" if view else ""
        int8 = "-int8" if self._int8_source else ""
        folder = self.cache.with_name(f"{self.cache.name}{int8}-{view}{crop}{harsh}")
        regions, pooled = cached_features(folder, examples, partial(self._encode, view > 0))
        side = math.isqrt(regions.size(1))
        return regions.transpose(1, 2).unflatten(2, (side, side)), pooled

    def views(self, examples: Sequence[Example], count: int = 1) -> Views:
        """Encode `count` views of each example. The first view is not augmented."""
        regions, pooled = (
            part.expand(count, *part.shape).contiguous() for part in self._features(examples, 0)
        )
        altered = [number for number, example in enumerate(examples) if self._is_altered(example)]
        for view in range(1, count if altered else 1):
            features = self._features([examples[number] for number in altered], view)
            regions[view, altered], pooled[view, altered] = features
        return Views(self.encoder, regions, pooled)

    def _features(self, examples: Sequence[Example], view: int) -> BackboneFeatures:
        grid, pooled = self.grids(examples, view)
        return self.encoder.regions(grid), pooled

    def _is_altered(self, example: Example) -> bool:
        is_drawn = zlib.crc32(example.key.encode()) < self.altered_share * 2**32
        return not self.altered_share or (is_drawn and bool(example.tags))

    @property
    def _int8_source(self) -> Siglip2 | None:
        """The backbone, if it is to run in int8."""
        backbone, is_on_cpu = self.encoder.backbone, self.encoder.head.weight.is_cpu
        return backbone if self.int8 and is_on_cpu and isinstance(backbone, Siglip2) else None

    @cached_property
    def _backbone(self) -> Callable[[Tensor], BackboneFeatures]:
        return Int8Tower(exact) if (exact := self._int8_source) else self.encoder.backbone

    @torch.no_grad()
    def _encode(self, altered: bool, examples: Sequence[Example]) -> BackboneFeatures:
        encoder, outputs = self.encoder.eval(), []
        images = torch.from_numpy(load_pixels(examples, IMAGE_PX)).to(encoder.head.weight.device)
        batch = 256 if images.is_cuda else 8
        for pixels in images.permute(0, 3, 1, 2).split(batch):
            if altered:
                pixels = resize(pixels, min(IMAGE_PX, encoder.input_px * 5 // 4)).float()
                pixels = warp(
                    pixels, random_affines(pixels, self.smallest_crop, 1.15), encoder.input_px
                )
                pixels = add_harsh_conditions(add_weather(pixels, 0.7), self.harsh_share)
            pixels = encoder.scale(resize(pixels.float(), encoder.input_px))
            with mixed_precision(pixels):
                outputs.append(self._backbone(pixels))
        grid, pooled = map(torch.cat, zip(*outputs))
        return grid.flatten(2).transpose(1, 2), pooled


class Views:
    """(views, images, ...) tables of features, held on the encoder's device."""

    def __init__(self, encoder: Encoder, regions: Tensor, pooled: Tensor) -> None:
        device = encoder.head.weight.device
        self._encoder, self._regions, self._pooled = encoder, regions.to(device), pooled.to(device)

    def batches(self) -> Sequence[Tensor]:
        """Return the numbers of all the images, a batch at a time."""
        return torch.arange(self._pooled.size(1), device=self._pooled.device).split(64)

    def pooled(self, images: Tensor, unaltered_share: float = 0.0) -> Tensor:
        """Return (images, channels) features, each from a random view or, for a share, view 0."""
        return self._pooled[self._random_view(images, unaltered_share), images].float()

    def draw(self, images: Tensor, unaltered_share: Tensor | float = 0.0) -> Features:
        """Return all the features of `images`, with views chosen as in `pooled`."""
        return self.take(images, self._random_view(images, unaltered_share))

    def _random_view(self, images: Tensor, unaltered_share: Tensor | float) -> Tensor:
        any_view = torch.rand(len(images), device=images.device) >= unaltered_share
        return any_view * torch.randint_like(images, len(self._pooled))

    @torch.no_grad()
    def take(self, images: Tensor | slice, view: Tensor | int = 0) -> Features:
        """Return the features of `images` in the given view."""
        regions, pooled = self._regions[view, images], self._pooled[view, images]
        return self._encoder.to_features(regions.float(), pooled.float())

    @torch.no_grad()
    def infer(
        self, network: Network, spec: ModelSpec, style: str, view: int = 0
    ) -> tuple[np.ndarray, list[list[str]]]:
        """Return every image's probabilities and caption, by a network with the same encoder."""
        probabilities, captions = [], []
        for images in self.batches():
            styles = torch.full_like(images, spec.styles.index(style))
            encoded = network.from_features(self.take(images, view), styles)
            probabilities.append(encoded.probabilities.cpu().numpy())
            captions += decode(network.beam_step(), encoded.state, spec)
        return np.concatenate(probabilities), captions

    def subsample(self) -> Features:
        """Return view 0 of up to 2,048 evenly spaced images, to fit statistics on."""
        return self.take(slice(None, None, 1 + self._pooled.size(1) // 2048))
