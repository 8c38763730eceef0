"""What captioning knows of a model: its folder, where it runs, and what it says of a chip."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from ..tags import Tag

CHIP_SIZES = (224, 256)


@dataclass(frozen=True)
class ModelInfo:
    """What the pipeline must know of a model before it runs."""

    name: str
    weights_hash: str
    embedding_space: str
    finest_m: float  # The range of ground resolutions that it suits.
    coarsest_m: float
    tags: tuple[Tag, ...] = ()  # A model that knows only kinds of scene has none.

    @property
    def identity(self) -> str:
        """The name and the weights, as a tile layer records them."""
        return f"{self.name} {self.weights_hash}"


class Model(Protocol):
    """A model folder."""

    @property
    def path(self) -> Path:
        """Where it is."""

    @property
    def info(self) -> ModelInfo:
        """What it is."""


@dataclass(frozen=True)
class Hardware:
    """Where the user wants a model to run."""

    device: str = "auto"
    runtime: str | None = None  # By default, whichever suits the device.
    scheduler: str | None = None  # The address of a dask cluster.


@dataclass(frozen=True)
class Description:
    """What the model says of one chip."""

    caption: str
    confidence: float  # The estimated chance that the caption is right.
    theme: str
    embedding: bytes  # The search vector's direction, in int8.
    tags: str = ""  # The things seen, with commas between and the main one first.
    tag_chances: bytes = b""  # For each of the model's tags: see `pack_chances`.


class Captioner(Protocol):
    """A loaded model, in this process or in another."""

    device: str  # What really runs it, such as "ONNX Runtime on the CPU".
    notices: list[str]  # Why that is not the device that the user would expect.
    batch_size: int

    def describe(self, chips: np.ndarray) -> list[Description]:
        """Describe (count, side, side, 3) RGB bytes."""

    def attention(self, chip: np.ndarray, caption: str) -> np.ndarray:
        """Return (words, side, side) weights: where the decoder looks as it says each word."""
