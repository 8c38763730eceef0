"""Pretrained weights from the Hugging Face hub, each pinned to a revision."""

from __future__ import annotations

import hashlib
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from ..core.errors import ModelError, first_line
from .download import HUB_FILE, Progress, Published, download

DINOV2, SIGLIP2 = "dinov2-small", "siglip2-base"
# A model folder leaves these backbones' weights out.
FROZEN_BACKBONES = {
    SIGLIP2: Published(
        name="siglip2",
        title="SigLIP 2",
        repository="google/siglip2-base-patch16-224",
        revision="75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        prefix="vision_model.",
        size_bytes=371_561_656,
        sha256="90606105a4ffa90ac44b99a01272f8cbbe7632ec56a4c7dfe09ae0501682807d",
    ),
    DINOV2: Published(
        name="dinov2",
        title="DINOv2",
        repository="facebook/dinov2-small",
        revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        prefix="",
        size_bytes=88_249_928,
        sha256="1a047cbdcbc69b23c0742888705956473c6aef7129c8d7985826546d716335df",
    ),
}
B0 = "efficientnet-b0"
B0_REPOSITORY = "timm/efficientnet_b0.ra_in1k"
B0_REVISION = "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a"
B0_SHA256 = "d569899762ea9b1384ee07f4af64805cf8caa1c55f9253ebb1080dc40e87a2cd"
RESNET18 = "resnet18"
RESNET18_REPOSITORY = "timm/resnet18.a1_in1k"
RESNET18_REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"
RESNET18_SHA256 = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"


def find(weights: Published) -> Path | None:
    """Find the file in the folder that its variable names, or else in the hub's cache."""
    if folder := os.environ.get(weights.variable):
        if not Path(folder, HUB_FILE).is_file():
            raise ModelError(f"{folder} has no {HUB_FILE}: {weights.offline_remedy}.")
        return Path(folder, HUB_FILE)
    if not find_spec("huggingface_hub"):
        return None
    from huggingface_hub import try_to_load_from_cache

    if (downloaded := _download_path(weights)).is_file():
        return downloaded
    whole = try_to_load_from_cache(weights.repository, HUB_FILE, revision=weights.revision)
    return Path(whole) if isinstance(whole, str) else None


def fetch(weights: Published, progress: Progress | None = None) -> Path:
    """Find the file, or download it. With no `progress`, a bar shows on standard error."""
    if path := find(weights):
        return path
    if not find_spec("huggingface_hub"):
        raise ModelError(
            f"{weights.title} is not here, and {sys.executable} cannot download it. "
            f"Install huggingface_hub, or {weights.offline_remedy}."
        )
    path = _download_path(weights)
    if progress:
        download(weights, path, progress)
    else:
        from tqdm import tqdm

        print(f"Downloading {weights.title} ({weights.size_mb} MB) to {path}", file=sys.stderr)
        with tqdm(total=weights.size_bytes, unit="B", unit_scale=True, position=0) as bar:
            download(weights, path, lambda done: bar.update(done - bar.n))
    return path


def siglip2_weights() -> Path:
    """Fetch a file that holds SigLIP 2's image tower, and perhaps no more."""
    return fetch(FROZEN_BACKBONES[SIGLIP2])


def dinov2_weights() -> Path:
    """Fetch DINOv2-small's weights."""
    return fetch(FROZEN_BACKBONES[DINOV2])


def b0_weights() -> Path:
    """Download EfficientNet-B0's ImageNet weights unless they are cached."""
    remedy = "set imagenet to false in the recipe"
    return _fetch_whole("EfficientNet-B0", B0_REPOSITORY, B0_REVISION, B0_SHA256, remedy)


def resnet18_weights() -> Path:
    """Download ResNet-18's ImageNet weights unless they are cached."""
    remedy = "choose a recipe with another backbone"
    return _fetch_whole(
        "ResNet-18", RESNET18_REPOSITORY, RESNET18_REVISION, RESNET18_SHA256, remedy
    )


def _download_path(weights: Published) -> Path:
    from huggingface_hub.constants import HF_ASSETS_CACHE

    return Path(HF_ASSETS_CACHE, "tilescribe", weights.name, weights.revision, HUB_FILE)


def _fetch_whole(name: str, repository: str, revision: str, sha256: str, remedy: str) -> Path:
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise ModelError(f"{name} is not here. Install huggingface_hub, or {remedy}.") from error
    try:
        path = Path(hf_hub_download(repository, HUB_FILE, revision=revision))
    except Exception as error:  # Its transports raise errors with no narrower base in common.
        raise ModelError(
            f"{name} cannot be downloaded ({first_line(error)}). Check the network, or {remedy}."
        ) from error
    if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        raise ModelError(
            f"{name} does not match its checksum. Delete {path.resolve()} and try again, "
            f"or {remedy}."
        )
    return path
