"""The frozen encoder's features for several altered views of each training image."""

from __future__ import annotations

import torch
from torch import Tensor
from tqdm import tqdm

from ..models.encoder import Encoder, Features
from .augment import reframe, weather
from .corpus import Corpus
from .encoder_stages import encode


class Views:
    """Features held in half precision on the training device. View 0 is the unaltered image."""

    @torch.no_grad()
    def __init__(self, encoder: Encoder, corpus: Corpus, count: int, seed: int) -> None:
        torch.manual_seed(seed)
        self._count, self._images = count, len(corpus.pixels)
        shapes = encode(encoder, corpus.pixels[:1].float())
        self._tables = [
            part.new_empty((count, self._images, *part.shape[1:]), dtype=torch.half)
            for part in shapes
        ]
        batch = 512 if corpus.pixels.is_cuda else 32
        work = [(view, start) for view in range(count) for start in range(0, self._images, batch)]
        for view, start in tqdm(work, desc="features", mininterval=2):
            pixels = corpus.pixels[start : start + batch].float()
            if view:
                pixels = weather(reframe(pixels, 0.55, 1.15), 0.5)
            for table, part in zip(self._tables, encode(encoder, pixels), strict=True):
                table[view, start : start + batch] = part

    def draw(self, images: Tensor) -> Features:
        """A random view of each of `images`."""
        views = torch.randint_like(images, self._count)
        return Features(*(table[views, images].float() for table in self._tables))

    def sample(self) -> Features:
        """Unaltered views spread over the whole corpus, to take statistics from."""
        return Features(*(t[0, :: 1 + self._images // 2048].float() for t in self._tables))
