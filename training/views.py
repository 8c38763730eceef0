"""The frozen encoder's features for several altered views of each training image."""

from __future__ import annotations

from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from ..models.dinov2 import Dinov2
from ..models.encoder import Encoder, Features
from .augment import draw_frames, resize, warp, weather
from .corpus import IMAGE_PX, Corpus
from .encoder_stages import encode
from .recipe import Recipe
from .teacher import cached_features


class Views:
    """Features held in half precision on the training device. View 0 is the unaltered image."""

    @torch.no_grad()
    def __init__(self, encoder: Encoder, corpus: Corpus, recipe: Recipe, cache: Path) -> None:
        self._encoder, self._count, images = encoder, recipe.views, len(corpus.examples)
        shapes = encode(encoder, torch.zeros(1, 3, IMAGE_PX, IMAGE_PX, device=corpus.device))[:2]
        self._tables = [
            part.new_empty((self._count, images, *part.shape[1:]), dtype=torch.half)
            for part in shapes
        ]
        views = range(self._count)
        if isinstance(encoder.backbone, Dinov2) and encoder.input_px == IMAGE_PX:
            grid, pooled = cached_features(corpus, cache)  # Distillation may have left these.
            self._tables[0][0], self._tables[1][0] = grid.flatten(2).transpose(1, 2), pooled
            views = views[1:]
        torch.manual_seed(recipe.seed)
        batch = 512 if corpus.device == "cuda" else 16
        work = [(view, start) for view in views for start in range(0, images, batch)]
        for view, start in tqdm(work, desc="features", mininterval=2):
            pixels = resize(
                corpus.pixels[start : start + batch], min(IMAGE_PX, encoder.input_px * 5 // 4)
            )
            if view:
                frames = draw_frames(pixels, 0.55, 1.15)
                pixels = weather(warp(pixels.float(), frames, encoder.input_px), 0.5)
            for table, part in zip(self._tables, encode(encoder, pixels.float())):
                table[view, start : start + batch] = part

    def pooled(self, images: Tensor) -> Tensor:
        """The pooled features of a random view of each of `images`."""
        return self._tables[1][torch.randint_like(images, self._count), images].float()

    @torch.no_grad()
    def draw(self, images: Tensor) -> Features:
        """A random view of each of `images`."""
        views = torch.randint_like(images, self._count)
        return self._encoder.complete(*(table[views, images].float() for table in self._tables))

    @torch.no_grad()
    def sample(self) -> Features:
        """Unaltered views spread over the whole corpus, to take statistics from."""
        step = 1 + self._tables[0].size(1) // 2048
        return self._encoder.complete(*(table[0, ::step].float() for table in self._tables))
