"""Water, grass and woods."""

from __future__ import annotations

import numpy as np

from ..data.fractals import fractal, ripples
from .canvas import Canvas

WATERS = [
    (22, 32, 38),  # Deep or peaty
    (42, 54, 52),
    (36, 44, 46),
    (55, 68, 78),
    (35, 62, 90),
    (52, 70, 62),  # Weedy
    (100, 95, 75),  # Muddy
    (125, 150, 150),  # Glacial
]
SHORES = [(150, 145, 130), (105, 95, 75), (30, 35, 30)]


def open_water(canvas: Canvas) -> None:
    """Calm or choppy water, with patches of wind and glints of sun."""
    canvas.pixels = _water(canvas)


def river(canvas: Canvas) -> None:
    """A channel with one bank in view, or both."""
    rng, side = canvas.rng, canvas.metres
    width = side * rng.uniform(0.25, 1.3)
    across = canvas.places.imag + rng.normal(0, 0.2) * canvas.places.real**2 / side
    middle = width * rng.uniform(0.1, 0.4)
    _flood(canvas, width / 2 - abs(across - middle) + _wobble(canvas, 0.15))


def pond(canvas: Canvas) -> None:
    """Still water, with land on most sides."""
    rng, side = canvas.rng, canvas.metres
    offset = canvas.places - side * complex(*rng.uniform(-0.22, 0.22, 2))
    distance = np.hypot(offset.real * rng.uniform(0.65, 1), offset.imag)
    _flood(canvas, side * rng.uniform(0.25, 0.42) - distance + _wobble(canvas, 0.35), calm=True)


def meadow(canvas: Canvas) -> None:
    """Real grass, with a footpath or two and the edge of a wood."""
    rng = canvas.rng
    canvas.pixels = canvas.photograph("grass")
    for _ in range(rng.integers(0, 3)):
        turns = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.12, 40).cumsum()
        path = (canvas.reach / 15 * np.exp(1j * turns)).cumsum()
        start = canvas.reach * complex(*rng.uniform(-0.5, 0.5, 2))
        canvas.line(start + path - path[20], rng.uniform(0.4, 2), canvas.colour(SHORES[0]))
    canvas.weather_in(0.1)
    canvas.plant_trees(rng.uniform(0, 0.3))


def forest(canvas: Canvas) -> None:
    """Real forest with small clearings, so that dark and drawn does not always mean water."""
    canvas.pixels = canvas.photograph("grass")
    canvas.plant_trees(canvas.rng.uniform(0.7, 1))
    canvas.pixels *= canvas.rng.uniform(0.55, 1.1)


def _flood(canvas: Canvas, depth: np.ndarray, calm: bool = False) -> None:
    rng = canvas.rng
    shore = canvas.photograph("earth")
    shore = shore / shore.mean((0, 1)) * canvas.colour(*SHORES)
    canvas.cover(depth > -rng.uniform(0, 5) * fractal(rng, 1.6), shore)
    canvas.cover(depth > 0, _water(canvas, calm))
    overhang = depth < 10 * (fractal(rng, 1.5) - 0.4)
    canvas.plant_trees(rng.uniform(0, 1), overhang)


def _water(canvas: Canvas, calm: bool = False) -> np.ndarray:
    rng = canvas.rng
    wind = (fractal(rng, 1.9) * 2 - rng.uniform(0, 0.8)).clip(0.1) * (0.2 if calm else 1)
    chop = ripples(rng, rng.uniform(2, 9), rng.uniform(1, 3.5)) * wind
    current = ripples(rng, rng.uniform(25, 120), rng.uniform(1, 5))
    glints = (chop - rng.uniform(1.5, 4)).clip(0) * rng.uniform(0, 70)
    sheen = chop * rng.uniform(0, 3.2) ** 2 + current * rng.uniform(0, 2) ** 2 + glints
    shallows = fractal(rng, 2)[..., None] * rng.uniform(0, 1) ** 2 * np.array([30, 27, 12])
    return canvas.colour(*WATERS) + shallows + sheen[..., None]


def _wobble(canvas: Canvas, share: float) -> np.ndarray:
    return share * canvas.metres * (fractal(canvas.rng, 2.1) - 0.5)
