"""A tile to draw on in metres, over a real photograph, under one sun."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Union

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter

from ..data.examples import IMAGE_PX
from ..data.fractals import fractal

FINE = 3  # Shapes are drawn so many times too large, which smooths their edges.
Colour = Union[Sequence[float], np.ndarray]
Ink = tuple[int, ...]


class Canvas:
    """Points are complex numbers: metres from the tile's middle, on axes at a random angle."""

    def __init__(self, rng: Generator, photograph: Callable[[str], np.ndarray]) -> None:
        """`photograph` gives a random real image of a kind of ground."""
        self.rng, self.photograph = rng, photograph
        self.pixels = photograph("land")
        self.metres = IMAGE_PX * rng.uniform(0.48, 0.76) ** 2  # The tile's side.
        self.reach = 0.75 * self.metres  # Beyond the corners, at any angle.
        self._to_px = IMAGE_PX / self.metres * np.exp(2j * np.pi * rng.random())
        self._sun = rng.uniform(0.2, 0.9) * np.exp(2j * np.pi * rng.random())
        self._shade = rng.uniform(0.4, 0.8)
        self._clear_shapes()

    @property
    def places(self) -> np.ndarray:
        """The point under each pixel."""
        axis = np.arange(IMAGE_PX) - IMAGE_PX / 2
        return (axis + 1j * axis[:, None]) / self._to_px

    def steps(self, spacing: float) -> np.ndarray:
        """Evenly spaced coordinates right across the tile, from a random start."""
        return np.arange(-self.reach - spacing * self.rng.random(), self.reach, spacing)

    def turn(self, radians: float) -> None:
        """Turn the axes, for what is drawn next."""
        self._to_px *= np.exp(1j * radians)

    def colour(self, *palette: Colour, light: float = 0.3) -> np.ndarray:
        """One of the colours, a little lighter or darker and off in hue."""
        base = np.array(palette[self.rng.integers(len(palette))])
        return base * np.exp(self.rng.uniform(-light, light) + self.rng.normal(0, 0.018, 3))

    def box(self, corner: complex, size: complex, colour: Colour, opacity: float = 1) -> None:
        """A flat rectangle."""
        outline = corner + np.array([0, size.real, size, 1j * size.imag])
        for pen, ink in self._pens(colour, opacity):
            pen.polygon(self._on_layer(outline), ink)

    def block(self, corner: complex, size: complex, colour: Colour, height: float) -> None:
        """A rectangle that stands up, with its shadow."""
        for share in (0.4, 1):
            self.box(corner + share * height * self._sun, size, (8, 12, 22), 0.7 * self._shade)
        self.box(corner, size, colour)

    def line(self, points: Sequence[complex] | np.ndarray, width: float, colour: Colour) -> None:
        """A stroke. One that is too thin to draw is faint instead."""
        wanted = width * FINE * abs(self._to_px)
        drawn = int(np.ceil(wanted))
        for pen, ink in self._pens(colour, wanted / drawn):
            pen.line(self._on_layer(points), ink, drawn)

    def stripe(self, y: float, width: float, colour: Colour) -> None:
        """A stroke right across the tile."""
        self.line([complex(-self.reach, y), complex(self.reach, y)], width, colour)

    def weather_in(self, roughness: float) -> None:
        """Lay the shapes onto the ground, with the stains and grain of real bare earth."""
        earth = self.photograph("earth").mean(2)
        grain = (earth - earth.mean()) / (earth.std() + 2) + 4 * (fractal(self.rng, 1.1) - 0.5)
        wear = 1 + roughness * self.rng.uniform(0.3, 1) * grain.clip(-3, 3)[..., None]
        shapes, cover = (np.asarray(it.reduce(FINE), float) for it in self._layers)
        self.pixels = self.pixels * (1 - cover / 255) + shapes * wear
        self._clear_shapes()

    def cover(self, mask: np.ndarray, pixels: np.ndarray, height: float = 0) -> None:
        """Show `pixels` where the mask is 1, and shade the ground beside them."""
        shift = height * self._sun * self._to_px
        shadow = _soft(mask, 1.2, shift)
        self.pixels = self.pixels * (1 - self._shade * shadow * bool(height))
        self.pixels += _soft(mask, 0.8) * (pixels - self.pixels)

    def plant_trees(self, share: float, where: np.ndarray | bool = True) -> None:
        """Clumps of real forest, over about a share of the ground that `where` allows."""
        clumps = fractal(self.rng, self.rng.uniform(1.5, 2.1))
        forest = self.photograph("trees")
        clumps = clumps + 0.04 * (forest.mean(2) - forest.mean()) / (forest.std() + 1)
        self.cover((clumps > np.quantile(clumps, 1 - share)) & where, forest, height=8)

    def developed(self) -> Image.Image:
        """The tile as a camera would give it: a little soft or sharpened, and noisy."""
        rng = self.rng
        noisy = self.pixels + rng.normal(0, rng.uniform(0, 4), self.pixels.shape[:2])[..., None]
        image = Image.fromarray(noisy.clip(0, 255).astype(np.uint8))
        image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.2, 0.8)))
        return image.filter(ImageFilter.UnsharpMask(1.5, int(rng.integers(0, 90)), 0))

    def _clear_shapes(self) -> None:
        self._layers = [Image.new("RGB", (FINE * IMAGE_PX,) * 2) for _ in range(2)]

    def _pens(self, colour: Colour, opacity: float) -> Iterator[tuple[ImageDraw.ImageDraw, Ink]]:
        """One paints the shapes. The other marks in white how much of the ground they hide."""
        for layer, paint in zip(self._layers, (colour, (255, 255, 255))):
            ink = tuple(min(255, int(value)) for value in (*paint, 255 * opacity))
            yield ImageDraw.Draw(layer, "RGBA"), ink

    def _on_layer(self, points: Sequence[complex] | np.ndarray) -> list[float]:
        placed = FINE * (np.asarray(points) * self._to_px + IMAGE_PX / 2 * (1 + 1j))
        return placed.view(float).tolist()


def _soft(mask: np.ndarray, radius_px: float, shift: complex = 0) -> np.ndarray:
    offset = round(shift.real), round(shift.imag)
    image = Image.fromarray(mask).convert("L").rotate(0, translate=offset)
    return np.asarray(image.filter(ImageFilter.GaussianBlur(radius_px)))[..., None] / 255
