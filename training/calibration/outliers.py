"""Generates images that users load by mistake, as negatives for the familiarity probes.

Each function returns one (IMAGE_PX, IMAGE_PX, 3) chip of bytes.
"""

from __future__ import annotations

import string
from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from ...core.imagery.resample import resize
from ..data.examples import IMAGE_PX
from .fractals import SHAPE, fractal, unit


def terrain(rng: Generator) -> np.ndarray:
    """Draw a DEM: stretched grey, a hillshade, or a colour ramp."""
    height = fractal(rng, rng.uniform(1.7, 2.3))
    height = unit(abs(height - 0.5) if rng.random() < 0.5 else height)  # Folds make valleys.
    style = rng.random()
    if style < 0.55:
        return _to_chip(255 * (rng.uniform(0, 0.4) + rng.uniform(0.3, 0.7) * height))
    if style < 0.8:
        return _to_chip(60 + 180 * unit(np.add(*np.gradient(height))))
    stops = rng.uniform(0, 255, (3, 4))
    return _to_chip(
        np.stack([np.interp(height, np.linspace(0, 1, 4), channel) for channel in stops], axis=-1)
    )


def cloud(rng: Generator) -> np.ndarray:
    """Draw bright clouds, with at most a little dim ground between them."""
    density = fractal(rng, rng.uniform(1.4, 1.9))
    cover = ((density - rng.uniform(-0.4, 0.25)) * rng.uniform(2, 4)).clip(0, 1)[..., None]
    light = rng.uniform(215, 260) - rng.uniform(10, 70) * fractal(rng, 1.7)[..., None]
    ground = rng.uniform(50, 130) + rng.uniform(-20, 20, 3)
    return _to_chip(cover * (light + rng.uniform(-4, 4, 3)) + (1 - cover) * ground)


def noise(rng: Generator) -> np.ndarray:
    """Draw grey or coloured noise, fine or blocky."""
    side = int(rng.choice([IMAGE_PX, IMAGE_PX, 112, 56]))
    size = int(rng.choice([1, 3])), side, side
    values = (
        rng.uniform(0, 255, size)
        if rng.random() < 0.5
        else rng.normal(128, rng.uniform(25, 70), size)
    )
    return _to_chip(resize(values, SHAPE).transpose(1, 2, 0))


def broken_cloud(rng: Generator) -> np.ndarray:
    """Draw small bright clouds over a blue sea, as seen from orbit."""
    density = unit(fractal(rng, rng.uniform(1.0, 1.5)) + rng.uniform(0, 1) * fractal(rng, 2.2))
    cover = ((density - rng.uniform(0.2, 0.5)) * rng.uniform(3, 9)).clip(0, 1)[..., None]
    sea = rng.uniform(0.5, 1.5) * np.array([60, 90, 140]) + rng.uniform(-15, 15, 3)
    light = rng.uniform(190, 255) - 50 * fractal(rng, 1.4)[..., None] + [-8, -3, 0]
    return _to_chip(cover * light + (1 - cover) * sea)


def small_scale_map(rng: Generator) -> np.ndarray:
    """Draw ragged land beside a plain sea, coloured by class or shaded by height."""
    side = int(rng.choice([IMAGE_PX, IMAGE_PX, 112, 56]))
    height = fractal(rng, rng.uniform(1.5, 2.0))
    values = unit(fractal(rng, rng.uniform(0.9, 1.7)) + height)
    if rng.random() < 0.5:
        palette = rng.uniform(0, 255, (rng.integers(3, 14), 3))
        land = palette[(values * (len(palette) - 1)).round().astype(int)]
    else:
        stops = np.array([[50, 100, 40], [130, 140, 70], [200, 170, 120], [245, 245, 245]])
        stops = (stops + rng.uniform(-35, 35, stops.shape)).T
        land = np.stack(
            [np.interp(values, np.linspace(0.2, 1, 4), channel) for channel in stops], axis=-1
        )
    sea = rng.uniform([0, 0, 40], [170, 200, 255]) * rng.choice([0.3, 1])
    chip = _to_chip(np.where(height[..., None] < rng.uniform(0, 0.65), sea, land))
    step = IMAGE_PX // side
    return chip[::step, ::step].repeat(step, 0).repeat(step, 1)


def drawn_map(rng: Generator) -> np.ndarray:
    """Draw a street map: flat areas, cased roads and labels, on paper or in strong colours."""
    darkest = 175 if rng.random() < 0.7 else 0

    def colour(low: int, high: int = 256) -> tuple[int, ...]:
        return tuple(rng.integers(low, high, 3).tolist())

    def points(count: int, reach: float) -> list[tuple[float, float]]:
        places = rng.uniform(0, 2 * IMAGE_PX, 2) + rng.uniform(-reach, reach, (count, 2))
        return [(x, y) for x, y in places.tolist()]

    image = Image.new("RGB", (2 * IMAGE_PX, 2 * IMAGE_PX), colour(max(darkest, 100) + 50))
    pen, building = ImageDraw.Draw(image), colour(darkest, 220)
    for _ in range(rng.integers(1, 9)):
        pen.polygon(points(5, 220), colour(darkest), colour(0, 160) if rng.random() < 0.5 else None)
    for _ in range(rng.integers(0, 40)):
        pen.regular_polygon((points(1, 0)[0], rng.uniform(8, 25)), 4, rng.uniform(0, 90), building)
    for _ in range(rng.integers(0, 9)):
        road, width = points(3, 400), int(rng.integers(1, 16))
        pen.line(road, colour(60, 190), width + 3)
        pen.line(road, colour(225), width)
    for _ in range(rng.integers(0, 7)):
        pen.text(points(1, 0)[0], _name(rng), colour(0, 90), font_size=int(rng.integers(16, 30)))
    return np.asarray(image.reduce(2))


def pale_map(rng: Generator) -> np.ndarray:
    """Draw a web basemap: a mesh of thin streets and labels on pastel land and water."""
    side = 2 * IMAGE_PX

    def pastel(darkest: float) -> tuple[int, ...]:
        hue = rng.uniform(-1, 1, 3) * rng.choice([0, 10, 35], p=[0.1, 0.4, 0.5])
        return tuple((rng.uniform(darkest, 245) + hue).clip(0, 255).astype(int).tolist())

    image = Image.new("RGB", (side, side), pastel(220))
    for _ in range(rng.integers(0, 4)):
        area = fractal(rng, rng.uniform(1.1, 2.2)) > rng.uniform(0.3, 0.8)
        image.paste(pastel(160), mask=Image.fromarray(area).resize(image.size))
    pen = ImageDraw.Draw(image)
    for _ in range(rng.integers(0, 5)):
        ink, width = pastel(rng.choice([100, 180])), int(rng.integers(1, 7))
        for _ in range(int(rng.uniform(1, 400 / width**2))):
            path = rng.uniform(0, side, 2) + rng.normal(0, 8 * width, (4, 2)).cumsum(0)
            pen.line(path.flatten().tolist(), ink, width)
    ink = (int(rng.integers(0, 170)),) * 3
    for x, y in rng.uniform(-40, side, (rng.integers(0, 20), 2)):
        pen.text((x, y), _name(rng), ink, font_size=int(rng.integers(14, 30)))
    # Map tiles are seldom drawn to scale.
    size = int(rng.choice([IMAGE_PX, int(rng.integers(100, 300))]))
    return np.asarray(image.resize((size, size)).resize(SHAPE, Image.Resampling.BILINEAR))


def eroded_terrain(rng: Generator) -> np.ndarray:
    """Draw part of a grey DEM with branching valleys, stretched as a whole and often enlarged."""
    height = _valleys(rng)
    side = int(rng.choice([IMAGE_PX, int(rng.integers(40, IMAGE_PX))]))
    height = unit(resize(height[:side, :side], SHAPE)) ** rng.uniform(0.7, 1.6)
    span = rng.uniform(0.15, 1.15)
    return _to_chip(255 * (rng.uniform(0, 1) ** 2 * (1 - span) + span * height))


def hillshade(rng: Generator) -> np.ndarray:
    """Draw branching valleys under a slanting sun, with gentle or steep slopes."""
    slopes = np.stack(np.gradient(_valleys(rng)))
    slopes *= rng.uniform(0.15, 1.2) / slopes.std()
    azimuth, altitude = rng.uniform(0, 2 * np.pi), rng.uniform(0.5, 1.0)
    facing = np.cos(azimuth) * slopes[0] + np.sin(azimuth) * slopes[1]
    light = (np.sin(altitude) + np.cos(altitude) * facing) / np.sqrt(1 + (slopes**2).sum(0))
    side = int(rng.choice([IMAGE_PX, int(rng.integers(70, IMAGE_PX))]))
    light = resize(light[:side, :side].clip(0), SHAPE)
    return _to_chip(255 * (unit(light) if rng.random() < 0.5 else light))


OUTLIERS: dict[str, Callable[[Generator], np.ndarray]] = {
    "terrain": terrain,
    "cloud": cloud,
    "broken cloud": broken_cloud,
    "noise": noise,
    "small-scale map": small_scale_map,
    "street map": drawn_map,
    "basemap": pale_map,
    "eroded terrain": eroded_terrain,
    "hillshade": hillshade,
}


def _name(rng: Generator) -> str:
    return "".join(rng.choice(list(string.ascii_lowercase), rng.integers(4, 12))).title()


def _valleys(rng: Generator) -> np.ndarray:
    folds = [abs(fractal(rng, rng.uniform(1.6, 2.4)) - 0.5) for _ in range(3)]
    return np.tensordot(rng.uniform(0.2, 1, 3), folds, 1)


def _to_chip(values: np.ndarray) -> np.ndarray:
    return np.broadcast_to(np.atleast_3d(values).clip(0, 255).astype(np.uint8), (*SHAPE, 3))
