"""The frozen encoder's features for several altered views of each image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from ...models.folder import ModelSpec
from ...models.inference.decoding import decode
from ...models.network.encoder import Encoder, Features
from ...models.network.network import Network
from ..optim.precision import mixed_precision
from .augment import draw_frames, harshen, resize, warp, weather
from .examples import IMAGE_PX, Example, load_pixels
from .feature_cache import Pair, cached_features


@dataclass(frozen=True)
class FrozenEncoder:
    """An encoder whose backbone has stopped learning, and where its features are kept."""

    encoder: Encoder
    cache: Path  # Named after all that decides the backbone's weights.
    harsh_share: float = 0.0

    def grids(self, examples: Sequence[Example], view: int = 0) -> Pair:
        """The backbone's (images, channels, side, side) grids and pooled features, on the CPU."""
        harsh = f"-harsh-{self.harsh_share}" if view and self.harsh_share else ""
        folder = self.cache.with_name(f"{self.cache.name}-{view}{harsh}")
        regions, pooled = cached_features(folder, examples, partial(self._look, view > 0))
        side = math.isqrt(regions.size(1))
        return regions.transpose(1, 2).unflatten(2, (side, side)), pooled

    def views(self, examples: Sequence[Example], count: int = 1) -> Views:
        """`count` views of each example, of which the first is unaltered."""
        pairs = (self.grids(examples, view) for view in range(count))
        regions, pooled = zip(*((self.encoder.regions(grid), pooled) for grid, pooled in pairs))
        return Views(self.encoder, torch.stack(regions), torch.stack(pooled))

    @torch.no_grad()
    def _look(self, altered: bool, examples: Sequence[Example]) -> Pair:
        encoder, found = self.encoder.eval(), []
        images = torch.from_numpy(load_pixels(examples, IMAGE_PX)).to(encoder.head.weight.device)
        flags = torch.tensor([it.is_close_up for it in examples], device=images.device)
        batch = 256 if images.is_cuda else 8
        for pixels, close in zip(images.permute(0, 3, 1, 2).split(batch), flags.split(batch)):
            if altered:
                pixels = resize(pixels, min(IMAGE_PX, encoder.input_px * 5 // 4)).float()
                pixels = warp(pixels, draw_frames(pixels, 0.55, 1.15, close), encoder.input_px)
                pixels = harshen(weather(pixels, 0.7), self.harsh_share)
            pixels = encoder.scale(resize(pixels.float(), encoder.input_px))
            with mixed_precision(pixels):
                found.append(encoder.backbone(pixels))
        grid, pooled = map(torch.cat, zip(*found))
        return grid.flatten(2).transpose(1, 2), pooled


class Views:
    """(views, images, ...) tables of features, held on the encoder's device."""

    def __init__(self, encoder: Encoder, regions: Tensor, pooled: Tensor) -> None:
        device = encoder.head.weight.device
        self._encoder, self._regions, self._pooled = encoder, regions.to(device), pooled.to(device)

    def pooled(self, images: Tensor, unaltered_share: float = 0.0) -> Tensor:
        """The pooled features of each of `images`: unaltered for a share, else of any view."""
        return self._pooled[self._any_view(images, unaltered_share), images].float()

    def draw(self, images: Tensor, unaltered_share: Tensor | float = 0.0) -> Features:
        """All the features, chosen in the same way."""
        return self.take(images, self._any_view(images, unaltered_share))

    def _any_view(self, images: Tensor, unaltered_share: Tensor | float) -> Tensor:
        free = torch.rand(len(images), device=images.device) >= unaltered_share
        return free * torch.randint_like(images, len(self._pooled))

    @torch.no_grad()
    def take(self, images: Tensor | slice, view: Tensor | int = 0) -> Features:
        """One view of each of `images`."""
        regions, pooled = self._regions[view, images], self._pooled[view, images]
        return self._encoder.complete(regions.float(), pooled.float())

    @torch.no_grad()
    def captions(self, network: Network, spec: ModelSpec, style: str) -> list[str]:
        """What a network on the same encoder says of each unaltered image."""
        said: list[list[str]] = []
        for images in torch.arange(self._pooled.size(1), device=self._pooled.device).split(64):
            styles = torch.full_like(images, spec.styles.index(style))
            state = network.from_features(self.take(images), styles)[2:]
            said += decode(network.beam_step(), state, spec)
        return [" ".join(words) for words in said]

    def sample(self) -> Features:
        """Unaltered views spread over all the images, to take statistics from."""
        return self.take(slice(None, None, 1 + self._pooled.size(1) // 2048))
