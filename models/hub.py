"""Pretrained weights from the Hugging Face hub, each pinned to a revision."""

from __future__ import annotations

import os
from pathlib import Path

from ..core.errors import ModelError, first_line

DINOV2 = "dinov2-small"
DINOV2_REPOSITORY = "facebook/dinov2-small"
DINOV2_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
DINOV2_VARIABLE = "TILESCRIBE_DINOV2"
_FILE = "model.safetensors"


def dinov2_weights() -> Path:
    """DINOv2-small's weights, from the folder that `TILESCRIBE_DINOV2` names or from the hub."""
    remedy = f"set {DINOV2_VARIABLE} to a folder that holds {DINOV2_REPOSITORY}'s {_FILE}"
    if folder := os.environ.get(DINOV2_VARIABLE):
        if not (Path(folder) / _FILE).is_file():
            raise ModelError(f"{folder} has no {_FILE}: {remedy}.")
        return Path(folder) / _FILE
    try:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(DINOV2_REPOSITORY, _FILE, revision=DINOV2_REVISION))
    except ImportError as error:
        raise ModelError(f"DINOv2 is not here. Install huggingface_hub, or {remedy}.") from error
    except OSError as error:
        raise ModelError(
            f"DINOv2 could not be downloaded ({first_line(error)}). Check the network, or {remedy}."
        ) from error
