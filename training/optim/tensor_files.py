"""Writes the tensor files of checkpoints and cached features."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import save_file
from torch import Tensor


def save_tensors(
    tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str] | None = None
) -> None:
    """Write beside `path` and rename, so that a kill never leaves half a file."""
    draft = path.with_suffix(".draft")
    save_file({name: value.contiguous().cpu() for name, value in tensors.items()}, draft, metadata)
    draft.replace(path)
