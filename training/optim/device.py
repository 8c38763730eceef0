"""Chooses the device to train on."""

from __future__ import annotations

from ...core.errors import TrainingError
from ...models.inference.runtime_torch import available_devices


def choose_device(device: str) -> str:
    """Return the best device for "auto", or `device` itself if PyTorch has it."""
    devices = available_devices()
    if device not in ("auto", *devices):
        raise TrainingError(f"PyTorch finds no {device} device. Choose {' or '.join(devices)}.")
    return devices[0] if device == "auto" else device
