"""Measures how far tiles' pixels differ between two dates, beyond what the cameras explain."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..imagery.image import MaskedImage
from ..imagery.resample import fill_gaps, resize

MAX_SHIFT_PX = 2
SHIFT_GAIN = 0.9  # A shift is believed if it leaves no more of the mismatch than this.
MAX_CONTRAST_RATIO = 2.5  # Haze explains no more. A flat field is not a hazy town.
TEXTURE_WEIGHT = 2
LOCAL_LIGHT = 0.5  # The part of a whole tile's change of colour that is put down to the light.
CHANGED_SHARE = 0.1  # A tile is judged by the part of it that differs most.
# In levels out of 255. A difference is counted in units of `BASE_UNIT` plus twice the usual one,
# which is capped so that a scene in which everything changed does not pass for a noisy one.
BASE_UNIT, MAX_USUAL = 20, 20
GREY_SPREAD = 2  # The bands of a grey image are no further apart.
_REFITS, _STRIDE = 4, 7


class Patch(NamedTuple):
    """A tile at both dates, in pixels of a few metres."""

    colours: np.ndarray  # (2, 3, rows, cols): before and after.
    valid: np.ndarray  # (rows, cols) flags on the tile's ground that both dates show.
    cover: float  # Their share of what either date shows of it.

    @classmethod
    def of(cls, before: MaskedImage, after: MaskedImage, stencil: np.ndarray) -> Patch:
        """Join two images of one shape. `stencil` flags the tile in a larger picture of them."""
        colours, shared = np.stack([before.rgb, after.rgb]), before.valid & after.valid
        if not shared.all():
            colours = np.stack([fill_gaps(date, shared) for date in colours])
        shares = resize(stencil.astype(np.float32), shared.shape)
        inside = shares >= shares.max() / 2
        shown = (inside & (before.valid | after.valid)).sum()
        return cls(colours, inside & shared, (inside & shared).sum() / max(1, shown))


def shrunk(image: MaskedImage, shape: tuple[int, int]) -> MaskedImage:
    """Average an image down to `shape`. A pixel that takes in any gap is a gap."""
    valid = resize(image.valid.astype(np.float32), shape) > 0.999
    return MaskedImage(resize(image.rgb, shape), valid)


def differences(patches: Sequence[Patch], trust: Sequence[float]) -> list[float]:
    """Return how far each of some neighbouring tiles has changed: 0 for not at all, 2 if much.

    Together they show how the cameras differ, and how well unchanged ground agrees. In that,
    each has the weight of the `trust` that it is unchanged.
    """
    if not patches:
        return []
    parts = [_mean(colours, 2)[..., valid][..., ::_STRIDE] for colours, valid, _ in patches]
    samples, weights = np.concatenate(parts, -1), np.repeat(trust, [p.shape[-1] for p in parts])
    is_grey = np.ptp(samples, axis=1).mean(1).min() < GREY_SPREAD
    gain, offset = _match_colours(samples.mean(1, keepdims=True) if is_grey else samples, weights)
    maps = []
    for colours, valid, _ in patches:
        colours = colours.mean(1, keepdims=True) if is_grey else colours
        maps.append(np.sort(_mismatch(colours * gain[..., None] + offset[..., None], valid)))
    medians = np.array([mismatch[len(mismatch) // 2] for mismatch in maps])
    unit = BASE_UNIT + 2 * min(_median(medians, np.array(trust)), MAX_USUAL)
    worst = (mismatch[int(len(mismatch) * (1 - CHANGED_SHARE)) :] for mismatch in maps)
    return [float(part.mean() / unit) for part in worst]


def _match_colours(samples: np.ndarray, trust: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the (2, bands, 1) gains and offsets that give both dates one mean and contrast.

    Each refit gives less weight to the `samples` that still differ, since those may have changed.
    """
    weights = trust
    for _ in range(_REFITS):
        weights = weights / weights.sum()
        means = (samples @ weights)[..., None]
        spreads = np.sqrt((samples - means) ** 2 @ weights + 1)[..., None]
        gain = np.sqrt((spreads[::-1] / spreads).clip(1 / MAX_CONTRAST_RATIO, MAX_CONTRAST_RATIO))
        before, after = (samples - means) * gain
        errors = np.linalg.norm(after - before, axis=0)
        weights = trust / (1 + (errors / (1.5 * _median(errors, trust) + 0.01)) ** 2)
    return gain.astype(np.float32), (-means * gain).astype(np.float32)


def _median(values: np.ndarray, weights: np.ndarray) -> float:
    order = values.argsort()
    return float(values[order[weights[order].cumsum().searchsorted(weights.sum() / 2)]])


def _mismatch(colours: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Align the dates, and return the difference in colour and texture at each valid pixel."""
    colours, valid = _aligned(colours, valid)
    before, after = smooth = _mean(colours, 2)
    change = (after - before)[:, valid]
    light = np.median(change, axis=1, keepdims=True)
    # What is left of a shift is less than a pixel, and so in proportion to the slopes.
    slopes = np.stack(np.gradient(smooth.mean(0), axis=(1, 2)), -1)[:, valid]
    shift = np.linalg.lstsq(slopes.reshape(-1, 2), (change - light).ravel(), rcond=None)[0]
    change -= slopes @ shift.clip(-1, 1) + LOCAL_LIGHT * light
    brightness = colours.mean(1)
    textures = np.sqrt(_mean((brightness - _mean(brightness, 3)) ** 2, 5))[:, valid]
    roughening = TEXTURE_WEIGHT * (textures[1] - textures[0])
    return np.asarray(np.sqrt((change**2).mean(0) + roughening**2))


def _aligned(colours: np.ndarray, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Move the earlier date by the whole pixels that fit best, and cut both to what they share."""
    reach, (before, after) = MAX_SHIFT_PX, colours.mean(1)
    middle = after[reach:-reach, reach:-reach]
    misfits = (sliding_window_view(before, middle.shape) - middle).std((2, 3))
    if not misfits.min() < SHIFT_GAIN * misfits[reach, reach]:
        return colours, valid
    steps = np.subtract(np.unravel_index(misfits.argmin(), misfits.shape), reach).tolist()
    early, late = (
        tuple(slice(max(0, way * step), min(0, way * step) or None) for step in steps)
        for way in (1, -1)
    )
    if not valid[late].any():
        return colours, valid
    return np.stack([colours[0][(..., *early)], colours[1][(..., *late)]]), valid[late]


def _mean(image: np.ndarray, side_px: int) -> np.ndarray:
    """Average the last two axes over a moving square."""
    for _ in range(2):
        length = image.shape[-1]
        places = np.arange(length) + np.arange(side_px)[:, None] - side_px // 2
        image = image[..., places.clip(0, length - 1)].mean(-2).swapaxes(-1, -2)
    return image
