"""A captioned image, and how its pixels are loaded."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from ...core.errors import TrainingError, first_line
from .image_files import as_model_input

IMAGE_PX = 224
# Two data sets whose images have no captions: ground to distil on, and imagery to be flagged.
UNLABELLED, NOT_GROUND = "unlabelled", "unfamiliar"
MIXED_STYLE = "mixed"  # Any data set's wording, in captions that name their kind of scene.


@dataclass(frozen=True)
class Example:
    """One image and its reference captions."""

    dataset: str
    split: str  # train, tune, val or test
    path: Path
    label: str  # The data set's class, or "" where it gives none.
    captions: tuple[str, ...]
    is_guess: bool = False  # The caption is a model's, from an export, and nobody has reviewed it.
    tags: tuple[str, ...] = ()  # All that it shows, the main one first. Empty if it is not tagged.
    maybe: tuple[str, ...] = ()  # Tags that could not be told.

    @cached_property
    def key(self) -> str:
        """The file's name and checksum, by which caches recognise it wherever it is moved."""
        try:
            return f"{self.path.name}:{zlib.crc32(self.path.read_bytes()):08x}"
        except OSError as error:
            raise _unreadable(self.path, error) from error


def load_pixels(examples: Sequence[Example], side_px: int) -> np.ndarray:
    """Load the examples' images as (count, side_px, side_px, 3) bytes."""

    def load(example: Example) -> np.ndarray:
        try:
            with Image.open(example.path) as image:
                square = as_model_input(image).resize((side_px, side_px), Image.Resampling.BILINEAR)
        except OSError as error:
            raise _unreadable(example.path, error) from error
        return np.asarray(square)

    with ThreadPoolExecutor() as pool:
        return np.stack(list(pool.map(load, examples)))


def _unreadable(path: Path, error: OSError) -> TrainingError:
    return TrainingError(f"{path} cannot be read ({first_line(error)}). Save it as PNG or JPEG.")
