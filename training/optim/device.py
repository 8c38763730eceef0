"""Chooses the device to train on, and leaves a GPU that does not work."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor
from torch.nn import functional as F

from ...core.errors import TrainingError, first_line
from ...models import devices
from ...models.inference import runtime_torch
from .precision import mixed_precision

Result = TypeVar("Result")
Notice = Callable[[str], None]
TOLERANCE = 0.1  # Relative, for a gradient at half precision.
_GPU_FAULTS = ArithmeticError, AssertionError, RuntimeError, TypeError  # As PyTorch raises them.


class DivergedError(TrainingError, ArithmeticError):
    """A loss is not finite. The learning rate may be to blame, or the GPU."""


def choose_device(device: str, notice: Notice = lambda _: None) -> str:
    """Return `device`, or for "auto" the best, once its gradients agree with the CPU's."""
    listed = runtime_torch.available_devices()
    if device not in ("auto", *listed):
        raise TrainingError(f"PyTorch finds no {device} device. Choose {' or '.join(listed)}.")
    chosen = listed[0] if device == "auto" else device
    if chosen != "cpu":
        try:
            _check_against_cpu(chosen)
        except _GPU_FAULTS as error:
            _leave(device, chosen, error, notice)
            return "cpu"
    elif device == "auto" and (gpu := devices.this_machine().gpu):
        notice(f"{gpu.name} is not used: this build of PyTorch cannot train on it.")
    return chosen


def train_on(device: str, work: Callable[[str], Result], notice: Notice) -> Result:
    """Call `work` with the chosen device. For "auto", call it again with the CPU if a GPU fails."""
    if (chosen := choose_device(device, notice)) != "cpu":
        try:
            return work(chosen)
        except _GPU_FAULTS as error:
            _leave(device, chosen, error, notice)
    return work("cpu")


def _leave(asked: str, gpu: str, error: Exception, notice: Notice) -> None:
    failure = f"PyTorch could not train on {gpu} ({first_line(error)})."
    if asked != "auto":
        raise TrainingError(f"{failure} Choose another device.") from error
    notice(f"{failure} The CPU takes over.")


def _check_against_cpu(device: str) -> None:
    ours, wanted = _gradient(device), _gradient("cpu")
    if not (ours - wanted).norm() < TOLERANCE * wanted.norm():  # NaN fails too.
        raise ArithmeticError("its results differ from the CPU's")


def _gradient(device: str) -> Tensor:
    """Back-propagate through a convolution and a matrix product."""
    seeded = torch.Generator().manual_seed(0)
    shapes = (4, 8, 16, 16), (8, 8, 3, 3), (10, 8)
    pixels, kernel, matrix = (torch.randn(shape, generator=seeded).to(device) for shape in shapes)
    with torch.enable_grad(), mixed_precision(pixels):
        features = F.silu(F.conv2d(pixels, kernel.requires_grad_())).mean((2, 3))
        loss = F.linear(features, matrix).float().square().mean()
    return torch.autograd.grad(loss, kernel)[0].cpu()
