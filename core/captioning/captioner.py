"""The Captioner protocol: chips in, descriptions out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

CHIP_SIZES = (224, 256)


@dataclass(frozen=True)
class ModelInfo:
    """What the pipeline must know of a model before it runs."""

    name: str
    weights_hash: str
    embedding_space: str
    finest_m: float  # The range of ground resolutions that it suits.
    coarsest_m: float


@dataclass(frozen=True)
class Description:
    """What the model says of one chip."""

    caption: str
    confidence: float  # The estimated chance that the caption names the right kind of scene.
    theme: str
    embedding: bytes  # The search vector's direction, in int8.


class Captioner(Protocol):
    """A loaded model, in this process or in another."""

    device: str  # What really runs it, such as "ONNX Runtime on the CPU".
    notices: list[str]  # Why that is not the device that the user would expect.
    batch_size: int

    def describe(self, chips: np.ndarray) -> list[Description]:
        """Describe (count, side, side, 3) RGB bytes."""
