"""A drawn chip that resembles farmland, to try a model where there is no imagery yet."""

from __future__ import annotations

import numpy as np

CROP, SOIL, ASPHALT, CANOPY = (96, 128, 72), (158, 138, 104), (150, 150, 146), (44, 70, 44)


def draw_chip(side_px: int) -> np.ndarray:
    """Return (side, side, 3) RGB bytes: two furrowed fields, and a road with trees beside it."""
    rng = np.random.default_rng(0)
    y, x = np.indices((side_px, side_px)) / side_px
    across = x - 0.15 * y
    pixels = np.where((across < 0.45)[..., None], CROP, SOIL) + 4 * np.sin(220 * across)[..., None]
    pixels[abs(across - 0.45) < 0.025] = ASPHALT
    for along in rng.uniform(0, 1, 14):
        pixels[np.hypot(across - 0.38, y - along) < rng.uniform(0.02, 0.045)] = CANOPY
    grain = rng.normal(0, 4, (side_px, side_px, 1))
    return np.asarray((pixels + grain).clip(0, 255), dtype=np.uint8)
