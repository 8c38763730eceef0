"""Resizing and gap filling, done here so that every front end makes the same chips."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

BAND_PX = 6  # Products so small stay on one core, and leave the others to the model.


@lru_cache(maxsize=32)
def resize_matrix(old: int, new: int) -> np.ndarray:
    """Return the (new, old) weights of a bilinear resize that averages when it shrinks."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    weights = (1 - abs(np.arange(old) - centres[:, None]) / max(1, old / new)).clip(0)
    return np.asarray(weights / weights.sum(1, keepdims=True), dtype=np.float32)


def resize(image: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Resize the last two axes of a float image."""
    if image.shape[-2:] == shape:
        return image
    for new in shape:  # Each pass also swaps the axes.
        resized = np.empty((*image.shape[:-2], new, image.shape[-1]), np.result_type(image, "f4"))
        for made, taken, weights in _bands(image.shape[-2], new):
            np.matmul(weights, image[..., taken, :], out=resized[..., made, :])
        image = np.ascontiguousarray(resized.swapaxes(-1, -2))
    return image


@lru_cache(maxsize=32)
def _bands(old: int, new: int) -> list[tuple[slice, slice, np.ndarray]]:
    """Cut `resize_matrix`, which is nearly all zeros, into the blocks along its diagonal."""
    bands = []
    for start in range(0, new, BAND_PX):
        made = slice(start, start + BAND_PX)
        weights = resize_matrix(old, new)[made]
        first, last = np.flatnonzero(weights.any(0))[[0, -1]]
        bands.append((made, slice(first, last + 1), weights[:, first : last + 1].copy()))
    return bands


def fill_gaps(image: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Mirror valid ground into the gaps of a (bands, rows, cols) image.

    A flat fill would be captioned as water or bare land.
    """
    for _ in range(2):  # Along the rows, then along the columns.
        position = np.arange(valid.shape[1])
        for _ in range(2):  # From one side, then from the other.
            edge = np.maximum.accumulate(np.where(valid, position, -1), axis=1)
            first = np.maximum.accumulate(np.where(valid, 0, position + 1), axis=1)
            run = edge - np.take_along_axis(first, edge.clip(0), axis=1) + 1
            phase = (position - edge - 1) % (2 * run.clip(1))
            mirrored = edge - np.minimum(phase, 2 * run - 1 - phase)
            taken = np.where(valid | (edge < 0), position, mirrored)
            image = np.take_along_axis(image, taken[None], axis=2)[:, :, ::-1]
            valid = (edge >= 0)[:, ::-1]
        image, valid = image.transpose(0, 2, 1), valid.T
    return image
