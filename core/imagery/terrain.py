"""Tells a model of terrain from a grey photograph, which the captioner often cannot."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from .sample import Window
from .source import RasterInfo

NEAR_PX, FAR_PX = 2, 8
# Heights keep changing with distance: the least mean difference at FAR_PX, over that at NEAR_PX.
# And they have no edges: the most that the differences' root mean square may be, over their mean.
# Few photographs are stored as floats or signed integers, so those need less evidence.
UNSIGNED_LIMITS, SIGNED_LIMITS = (2.4, 1.26), (2.0, 1.4)
_HEIGHTS = re.compile(r"(?<![a-z])(n?d[est]m|dgm|srtm|elevation|height)(?![a-z])", re.I)


def is_terrain(info: RasterInfo, windows: Iterable[Window]) -> bool:
    """Tell whether a raster holds heights, by its name or its look. Colour ends the reading."""
    if len(info.roles) == 1 and info.dtype != np.uint8:
        names = info.name, *(label.description for label in info.labels)
        if any(map(_HEIGHTS.search, names)):
            return True
    greys = []
    for values, valid, *_ in windows:
        if (values != values[0])[:, valid].any():
            return False
        if valid.all() and min(valid.shape) > FAR_PX and abs(values).max() < 1e30:
            greys.append(values[0].astype(float))
    if not greys:
        return False
    near, far = (_differences(np.array(greys), lag_px) for lag_px in (NEAR_PX, FAR_PX))
    min_growth, max_edginess = UNSIGNED_LIMITS if info.dtype.kind == "u" else SIGNED_LIMITS
    edges = np.sqrt((near**2).mean(1)).mean()
    return bool(far.mean() > min_growth * near.mean() and edges < max_edginess * near.mean())


def _differences(windows: np.ndarray, lag_px: int) -> np.ndarray:
    """Return (windows, pairs): how much the pixels that are so far apart differ."""
    down = windows[:, lag_px:] - windows[:, :-lag_px]
    across = windows[:, :, lag_px:] - windows[:, :, :-lag_px]
    return abs(np.hstack([steps.reshape(len(windows), -1) for steps in (down, across)]))
