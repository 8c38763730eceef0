"""Reads and quantizes a model's weights, which are stored once and serve both runtimes."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from ...core.errors import first_line
from ...core.search.query_table import to_int8
from ..folder import WEIGHTS_FILE, ModelFolder, damaged
from ..hub import DINOV2, FROZEN_BACKBONES, SIGLIP2_PREFIX, dinov2_weights, siglip2_weights

BACKBONE_PREFIX = "encoder.backbone."
SCALES_SUFFIX = ":scales"  # Beside an int8 matrix: the factor for each of its rows.


def load_weights(model: ModelFolder) -> dict[str, np.ndarray]:
    """Load every tensor of the network by its PyTorch name, in single precision."""
    weights = read_tensors(model.file(WEIGHTS_FILE))
    if (backbone := model.spec.architecture.backbone) in FROZEN_BACKBONES:
        if backbone == DINOV2:
            published = read_tensors(dinov2_weights())
        else:
            published = read_tensors(siglip2_weights(), SIGLIP2_PREFIX)
        weights |= {BACKBONE_PREFIX + name: array for name, array in published.items()}
    return weights


def read_tensors(path: Path, prefix: str = "") -> dict[str, np.ndarray]:
    """Read a file's tensors whose names have `prefix`, without it, and in single precision."""
    try:
        with safe_open(path, "numpy") as file:
            names = filter(lambda name: name.startswith(prefix), file.keys())
            tensors = {name.removeprefix(prefix): file.get_tensor(name) for name in names}
        for name in [name for name, array in tensors.items() if array.dtype == np.int8]:
            tensors[name] = tensors[name] * tensors.pop(name + SCALES_SUFFIX)
    except (OSError, SafetensorError, KeyError) as error:
        raise damaged(path.parent, f"{path.name}: {first_line(error)}") from error
    return {
        name: array.astype(np.float32) if array.dtype == np.float16 else array
        for name, array in tensors.items()
    }


def quantize(name: str, array: np.ndarray) -> dict[str, np.ndarray]:
    """Return the arrays that store a tensor, small enough that both models fit into one ZIP.

    Kernels and word vectors become fp16, and other matrices int8 with a scale for each row. Vectors
    stay fp32, because batch-norm statistics need its range.
    """
    if array.ndim < 2 or array.dtype.kind != "f":
        return {name: array}
    if array.ndim > 2 or name.endswith("word_vectors"):
        return {name: array.astype(np.float16)}
    return dict(zip((name, name + SCALES_SUFFIX), to_int8(array)))
