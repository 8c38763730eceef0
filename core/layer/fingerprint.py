"""Tells one image from another of the same name and ground, such as a later year's."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Optional

import numpy as np

from ..errors import ReadError
from ..geometry import Bounds
from ..imagery.source import Source
from .miniature import miniatures_agree

# The mean value in each of some windows, or None where it is blank. It ends early at a window that
# cannot be read, and a web layer's is empty. Layers store it, so the windows must never change.
Fingerprint = tuple[Optional[float], ...]

WINDOW_PX = 64
COARSE = (0.125, 0.375, 0.625, 0.875)  # The windows' places along each side, as shares of it.
FINE = tuple(step / 11 for step in range(12))  # More, for a raster that is mostly blank.
MIN_WINDOWS = 8
# How far compression or a warp may move the means, as a share of the largest.
USUAL_DRIFT, MAX_DRIFT = 0.01, 0.05


@dataclass(frozen=True)
class Imagery:
    """An image, as a layer remembers it."""

    name: str
    fingerprint: Fingerprint = ()
    miniature: str = ""  # See `miniatures_of`. A raster that is too large to read whole has none.

    def is_same(self, other: Imagery) -> bool:
        """Tell whether a later image shows these pixels. Where that is unknown, names decide."""
        means = np.array([*zip(self.fingerprint, other.fingerprint)], dtype=float).reshape(-1, 2)
        shown = ~np.isnan(means)
        if not shown.any():
            agree = miniatures_agree(self.miniature, other.miniature)
            return self.name == other.name if agree is None else agree
        if not len(shared := means[shown.all(1)]):
            return False
        drifts, largest = abs(shared[:, 0] - shared[:, 1]), abs(shared).max()
        if np.median(drifts) > USUAL_DRIFT * largest or drifts.max() > MAX_DRIFT * largest:
            return False
        return miniatures_agree(self.miniature, other.miniature) is not False


def fingerprint_of(source: Source) -> Fingerprint:
    """Sample a raster. The bands and the stretch that the user chose play no part."""
    means: list[float | None] = []
    with suppress(ReadError):
        for shares in (COARSE, FINE):
            if len(means) - means.count(None) < MIN_WINDOWS:
                for mean in _window_means(source, shares):
                    means += [mean]
    return tuple(means)


def _window_means(source: Source, shares: tuple[float, ...]) -> Iterator[float | None]:
    info, whole = source.info, source.info.bounds
    if info.shape is None:
        return
    bands = (1, 2, 3) if len(info.roles) >= 3 and "alpha" not in info.roles[:3] else (1,)
    width, height = whole.width / info.shape[1], whole.height / info.shape[0]
    rows, cols = (max(1, min(WINDOW_PX, side // len(COARSE))) for side in info.shape)
    for down in shares:
        north = whole.north - round(down * (info.shape[0] - rows)) * height
        for across in shares:
            west = whole.west + round(across * (info.shape[1] - cols)) * width
            window = Bounds(west, north - rows * height, west + cols * width, north)
            values, valid = source.read(bands, window, (rows, cols))
            ground = valid.any(0) & values.any(0) & np.isfinite(values).all(0)
            mean = values[:, ground].real.mean(dtype=float) if ground.mean() >= 0.5 else None
            yield None if mean is None else float(f"{mean:.4g}")
