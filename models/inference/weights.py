"""Reads and quantizes a model's weights, which are stored once and serve both runtimes."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from ...core.errors import ModelError, first_line
from ...core.search.query_table import to_int8
from ..download import MAX_HEADER_BYTES, Published, is_intact, parse_header
from ..folder import WEIGHTS_FILE, ModelFolder, damaged
from ..hub import FROZEN_BACKBONES, fetch

BACKBONE_PREFIX = "encoder.backbone."
SCALES_SUFFIX = ":scales"  # Beside an int8 matrix: the factor for each of its rows.


def load_weights(model: ModelFolder) -> dict[str, np.ndarray]:
    """Load every tensor of the network by its PyTorch name, in single precision."""
    weights = read_tensors(model.file(WEIGHTS_FILE))
    if published := FROZEN_BACKBONES.get(model.spec.architecture.backbone):
        weights |= _map_backbone(published)
    return weights


def _map_backbone(published: Published) -> dict[str, np.ndarray]:
    """Map the tensors from disk. Each runtime makes its own copy, so ours need take no memory."""
    path, weights = fetch(published), {}
    wrong = ModelError(f"{path} is not all of {published.title}: {published.offline_remedy}.")
    try:
        file = np.asarray(np.memmap(path, mode="c"))
        entries, header_end = parse_header(file[:MAX_HEADER_BYTES].tobytes(), published.prefix)
        for name, entry in entries.items():
            values = file[header_end:][slice(*entry["data_offsets"])].view(np.float32)
            name = BACKBONE_PREFIX + name.removeprefix(published.prefix)
            weights[name] = values.reshape(entry["shape"])
    except ValueError as error:
        raise wrong from error
    except OSError as error:
        raise damaged(path.parent, f"{path.name}: {first_line(error)}") from error
    if not weights:
        raise wrong
    if not is_intact(published, path, file.data):
        raise ModelError(
            f"{path} does not match the checksum of {published.title}. Delete it so that it is "
            f"downloaded again, or {published.offline_remedy}."
        )
    return weights


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    """Read one safetensors file, and restore int8 and fp16 tensors to single precision."""
    try:
        tensors = load_file(path)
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
