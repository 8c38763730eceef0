"""Copies of images as another camera, another day or another resolution would give them."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from PIL import Image, ImageFilter

Condition = Callable[[Image.Image], Image.Image]


def _half_resolution(image: Image.Image) -> Image.Image:
    """Shrink the ground to half, and mirror it to fill the chip, so that its tags still hold."""
    half = np.asarray(image.reduce(2))
    return Image.fromarray(np.pad(half, [(0, len(half)), (0, len(half)), (0, 0)], "symmetric"))


def _twice_resolution(image: Image.Image) -> Image.Image:
    return image.resize((2 * image.width, 2 * image.height), Image.Resampling.BICUBIC)


CONDITIONS: dict[str, Condition] = {
    "grey": lambda image: image.convert("L").convert("RGB"),
    "dark": lambda image: image.point(lambda value: 0.4 * value),
    "hazy": lambda image: image.point(lambda value: 0.5 * value + 105),
    "blurred": lambda image: image.filter(ImageFilter.GaussianBlur(2)),
    "half": _half_resolution,
    "twice": _twice_resolution,
}


def as_chips(images: np.ndarray, condition: str | None) -> np.ndarray:
    """Return (images, chips, side, side, 3) bytes. At twice the resolution, an image is 4 chips."""
    if condition is None:
        return images[:, None]
    count, side = images.shape[:2]
    changed = np.stack([np.asarray(CONDITIONS[condition](Image.fromarray(i))) for i in images])
    across = changed.shape[1] // side
    blocks = changed.reshape(count, across, side, across, side, 3).swapaxes(2, 3)
    return blocks.reshape(count, across**2, side, side, 3)
