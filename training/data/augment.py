"""Augments images, so that a model learns other framings, cameras and weather.

Each function changes a whole (batch, 3, side, side) batch of 0 to 255 pixels on its own device.
Libraries that work image by image on the CPU cannot feed a GPU at this rate.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F


def resize(pixels: Tensor, side_px: int) -> Tensor:
    """Resize with the triangle filter that the runtimes use."""
    if pixels.size(-1) == side_px:
        return pixels
    if pixels.device.type != "cpu":  # Only the CPU resizes bytes, and there it is much faster.
        pixels = pixels.float()
    return F.interpolate(pixels, side_px, mode="bilinear", antialias=True)


def random_affines(pixels: Tensor, smallest: float, largest: float) -> Tensor:
    """Draw (batch, 2, 3) maps that flip, rotate and crop off centre, to those shares of a side."""
    side = _uniform(pixels, math.log(smallest), math.log(largest)).exp()
    side = torch.where(_bernoulli(pixels, 0.2), 1.0, side)
    turns = _uniform(pixels, 0, 4)
    angle = torch.where(_bernoulli(pixels, 0.3), turns, turns.floor()) * math.pi / 2
    cos, sin = side * angle.cos(), side * angle.sin()
    flip = torch.where(_bernoulli(pixels, 0.5), -1.0, 1.0)
    x, y = (_uniform(pixels, -1, 1) * (1 - side).abs() for _ in range(2))
    return torch.stack([cos * flip, -sin, x, sin * flip, cos, y], dim=1).view(-1, 2, 3)


def warp(images: Tensor, affines: Tensor, side: int = 0) -> Tensor:
    """Resample pixels or a feature grid through the affine maps, to `side` or to the same size."""
    side = side or images.size(-1)
    grid = F.affine_grid(affines, [*images.shape[:2], side, side], align_corners=False)
    return F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)


def add_weather(pixels: Tensor, share: float) -> Tensor:
    """Make some images darker, hazier, greyer, tinted, blurred, sharpened or noisy."""
    return _apply_to_share(pixels, share, _weather)


def add_harsh_conditions(pixels: Tensor, share: float) -> Tensor:
    """Recolour a share of the images, and blur as many."""
    if not share:
        return pixels
    return _apply_to_share(_apply_to_share(pixels, share, recolour), share, _blur)


def _apply_to_share(pixels: Tensor, share: float, alter: Callable[[Tensor], Tensor]) -> Tensor:
    chosen = _bernoulli(pixels, share).flatten().nonzero()[:, 0]
    return pixels.index_copy(0, chosen, alter(pixels[chosen])) if len(chosen) else pixels


def _blur(pixels: Tensor) -> Tensor:
    return resize(resize(pixels, int(torch.randint(56, 96, ()))), pixels.size(-1))


def _weather(pixels: Tensor) -> Tensor:
    image = (pixels / 255).clamp(0, 1) ** _uniform(pixels, -0.4, 0.4).exp()
    grey = image.mean(1, keepdim=True)
    saturation = _uniform(pixels, 0.5, 1.6) * ~_bernoulli(pixels, 0.18)
    tint = 1 + 0.05 * torch.randn_like(image[:, :, :1, :1]) * (saturation > 0)
    image = grey.lerp(image, saturation) * tint
    image = image.mean((1, 2, 3), keepdim=True).lerp(image, _uniform(pixels, 0.6, 1.6))
    image = image * _uniform(pixels, 0.65, 1.3)
    soft = resize(resize(image, image.size(-1) * 2 // 5), image.size(-1))
    image = image.lerp(soft, _uniform(pixels, -0.8, 1.0) * _bernoulli(pixels, 0.5))
    image = image + torch.randn_like(grey) * _uniform(pixels, 0, 0.03) * _bernoulli(pixels, 0.3)
    return image.clamp(0, 1) * 255


def recolour(pixels: Tensor) -> Tensor:
    """Give each image snow, false colour, a hard stretch, dusk or thick haze."""
    grey = pixels.mean(1, keepdim=True)
    middle = grey.mean((2, 3), keepdim=True)
    swapped = pixels[:, torch.randperm(3)] * (1 + 0.15 * torch.randn_like(pixels[:, :, :1, :1]))
    drifts = ((grey - middle + _uniform(pixels, -10, 30)) / 20).clamp(0, 1)
    variants = [
        pixels.lerp(_uniform(pixels, 170, 230) + 0.15 * pixels, drifts),
        grey.lerp(swapped, _uniform(pixels, 1, 2.5)),
        middle.lerp(pixels, _uniform(pixels, 1.3, 2.5)),
        pixels * _uniform(pixels, 0.25, 0.6),
        pixels.lerp(_uniform(pixels, 170, 240), _uniform(pixels, 0.35, 0.7)),
    ]
    chosen = torch.randint(len(variants), (len(pixels),))
    return torch.stack([variants[variant][n] for n, variant in enumerate(chosen)]).clamp(0, 255)


def _uniform(batch: Tensor, low: float, high: float) -> Tensor:
    return torch.empty(len(batch), 1, 1, 1, device=batch.device).uniform_(low, high)


def _bernoulli(batch: Tensor, share: float) -> Tensor:
    return _uniform(batch, 0, 1) < share
