"""The Runtime protocol, and the runtimes and devices that are worth trying on this machine."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from typing import NamedTuple, Protocol

import numpy as np

from ...core.errors import ModelError, first_line
from ..devices import likely_gpu
from ..folder import ModelFolder
from ..state import Array

# For each runtime: its class, its name for users, and the packages that it imports.
_RUNTIMES = {
    "onnx": ("OnnxRuntime", "ONNX Runtime", ("onnxruntime",)),
    "torch": ("TorchRuntime", "PyTorch", ("torch", "efficientnet_pytorch")),
}


class Runtime(Protocol):
    """A model loaded on one device. Its arrays stay there until `to_numpy`."""

    device: str
    batch_size: int
    steps_unchecked: int  # Beam steps between checks for finished captions. See `decode`.

    def encode(self, *inputs: np.ndarray) -> Sequence[Array]:
        """Run `Network.forward`."""

    def step(self, *state: Array) -> Sequence[Array]:
        """Run `BeamStep.forward`."""

    def to_numpy(self, array: Array) -> np.ndarray:
        """Bring a result to the host."""


class Candidate(NamedTuple):
    """A runtime and a device that it lists, which may or may not work."""

    name: str
    device: str
    load: Callable[[ModelFolder, dict[str, np.ndarray], str], Runtime]


def candidates(runtime: str | None, device: str) -> list[Candidate]:
    """List the runtimes and devices to try: GPUs first, then one CPU."""
    installed = [key for key, (_, _, needs) in _RUNTIMES.items() if all(map(find_spec, needs))]
    keys = [key for key in installed if runtime in (None, key)]
    if not keys:
        _, name, needs = _RUNTIMES[runtime or "onnx"]
        raise ModelError(f"{name} is not installed. Run: pip install {' '.join(needs)}")
    if len(keys) > 1 and (device == "cpu" or (device == "auto" and not likely_gpu())):
        keys = keys[:1]  # Importing PyTorch takes seconds, and it is slower on a CPU.
    found = [
        option for key in keys for option in _options(key) if device in ("auto", option.device)
    ]
    if not found:
        raise ModelError(
            f"No {device} device is available to {' or '.join(_RUNTIMES[key][1] for key in keys)}. "
            "Install a GPU build of PyTorch and its driver, or choose the CPU."
        )
    gpus = [option for option in reversed(found) if option.device != "cpu"]
    return gpus + [option for option in found if option.device == "cpu"][:1]


def _options(key: str) -> Iterator[Candidate]:
    class_name, name, _ = _RUNTIMES[key]
    try:
        module = importlib.import_module(f".runtime_{key}", __package__)
    except (ImportError, OSError) as error:
        raise ModelError(
            f"{name} does not load ({first_line(error)}). Install it again."
        ) from error
    return (
        Candidate(name, kind, getattr(module, class_name)) for kind in module.available_devices()
    )
