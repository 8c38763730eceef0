"""Resizing and gap filling, done here so that every front end makes the same chips."""

from __future__ import annotations

from functools import lru_cache

import numpy as np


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
    rows, cols = image.shape[-2:]
    resized: np.ndarray = resize_matrix(rows, shape[0]) @ image @ resize_matrix(cols, shape[1]).T
    return resized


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
