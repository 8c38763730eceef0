"""A model's weights, which are stored once and serve both runtimes."""

from __future__ import annotations

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from ..core.errors import first_line
from .folder import WEIGHTS_FILE, ModelFolder, damaged
from .hub import DINOV2, dinov2_weights

BACKBONE_PREFIX = "encoder.backbone."


def load_weights(model: ModelFolder) -> dict[str, np.ndarray]:
    """Every tensor of the network by its PyTorch name, with half precision cast up."""
    files = {"": model.file(WEIGHTS_FILE)}
    if model.spec.architecture.backbone == DINOV2:
        files[BACKBONE_PREFIX] = dinov2_weights()
    weights = {}
    for prefix, path in files.items():
        try:
            weights.update({prefix + name: array for name, array in load_file(path).items()})
        except (OSError, SafetensorError) as error:
            raise damaged(path.parent, f"{path.name}: {first_line(error)}") from error
    return {
        name: array.astype(np.float32) if array.dtype == np.float16 else array
        for name, array in weights.items()
    }
