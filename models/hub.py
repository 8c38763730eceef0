"""Pretrained weights from the Hugging Face hub, each pinned to a revision."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from ..core.errors import ModelError, first_line

DINOV2 = "dinov2-small"
DINOV2_REPOSITORY = "facebook/dinov2-small"
DINOV2_REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
DINOV2_VARIABLE = "TILESCRIBE_DINOV2"
DINOV2_FILE = "model.safetensors"
SIGLIP2 = "siglip2-base"
SIGLIP2_REPOSITORY = "google/siglip2-base-patch16-224"
SIGLIP2_REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
SIGLIP2_PREFIX = "vision_model."
FROZEN_BACKBONES = (DINOV2, SIGLIP2)  # A model folder leaves their published weights out.
B0 = "efficientnet-b0"
B0_REPOSITORY = "timm/efficientnet_b0.ra_in1k"
B0_REVISION = "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a"
RESNET18 = "resnet18"
RESNET18_REPOSITORY = "timm/resnet18.a1_in1k"
RESNET18_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
_REMEDY = f"set {DINOV2_VARIABLE} to a folder that holds {DINOV2_REPOSITORY}'s {DINOV2_FILE}"


def dinov2_weights() -> Path:
    """Find DINOv2-small's weights, in the folder that `TILESCRIBE_DINOV2` names or on the hub."""
    if not (folder := os.environ.get(DINOV2_VARIABLE)):
        return download_dinov2()
    if not (Path(folder) / DINOV2_FILE).is_file():
        raise ModelError(f"{folder} has no {DINOV2_FILE}: {_REMEDY}.")
    return Path(folder) / DINOV2_FILE


def download_dinov2(**options: Any) -> Path:
    """Download the weights unless they are cached. `options` go to `hf_hub_download`."""
    return _download("DINOv2", DINOV2_REPOSITORY, _REMEDY, revision=DINOV2_REVISION, **options)


def siglip2_weights() -> Path:
    """Download SigLIP 2's weights unless they are cached."""
    remedy = "choose another model"
    return _download("SigLIP 2", SIGLIP2_REPOSITORY, remedy, revision=SIGLIP2_REVISION)


def b0_weights() -> Path:
    """Download EfficientNet-B0's ImageNet weights unless they are cached."""
    remedy = "set imagenet to false in the recipe"
    return _download("EfficientNet-B0", B0_REPOSITORY, remedy, revision=B0_REVISION)


def resnet18_weights() -> Path:
    """Download ResNet-18's ImageNet weights unless they are cached."""
    remedy = "choose a recipe with another backbone"
    return _download("ResNet-18", RESNET18_REPOSITORY, remedy, revision=RESNET18_REVISION)


def _download(name: str, repository: str, remedy: str, **options: Any) -> Path:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise ModelError(f"{name} is not here. Install huggingface_hub, or {remedy}.") from error
    try:
        return Path(hf_hub_download(repository, "model.safetensors", **options))  # nosec B615
    except Exception as error:  # Its transports raise errors with no narrower base in common.
        raise ModelError(
            f"{name} cannot be downloaded ({first_line(error)}). Check the network, or {remedy}."
        ) from error
