"""The Runtime protocol, and the runtimes and devices that are worth trying on this machine."""

from __future__ import annotations

import importlib
import re
import sys
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import NamedTuple, Protocol

import numpy as np

from ...core.errors import ModelError, first_line
from .. import devices
from ..builds import explain_unused_gpu
from ..folder import ModelFolder
from ..state import Array

# For each runtime: its class, its name for users, and the packages that it imports.
_RUNTIMES = {
    "onnx": ("OnnxRuntime", "ONNX Runtime", ("onnxruntime",)),
    "torch": ("TorchRuntime", "PyTorch", ("torch", "efficientnet_pytorch")),
}
_OUT_OF_MEMORY = re.compile(
    r"out of memory|(not enough|insufficient) memory|(failed to|can't) allocate|bad.alloc"
    r"|ALLOC(ATION)?_FAILED"  # cuBLAS and cuDNN.
    r"|E_OUTOFMEMORY|8007000E"  # DirectML, whose words are in Windows' language.
    r"|smaller than requested bytes|invalid buffer size",  # ONNX Runtime's arena, and Apple's GPU.
    re.I,
)


class Runtime(Protocol):
    """A model loaded on one device. Its arrays stay there until `to_numpy`."""

    device: str
    batch_size: int
    threads: int  # A batch is shared among so many.
    steps_unchecked: int  # Beam steps between checks for finished captions. See `decode`.

    def encode(self, *inputs: np.ndarray) -> Sequence[Array]:
        """Run `Network.forward`."""

    def step(self, *state: Array) -> Sequence[Array]:
        """Run `BeamStep.forward`."""

    def from_numpy(self, array: np.ndarray) -> Array:
        """Copy an array to the device."""

    def to_numpy(self, array: Array) -> np.ndarray:
        """Bring a result to the host."""


class Candidate(NamedTuple):
    """A runtime and a device that it lists, which may or may not work."""

    name: str
    device: str
    load: Callable[[ModelFolder, dict[str, np.ndarray], str], Runtime]


class Choice(NamedTuple):
    """What to try for the user's choice of runtime and device."""

    candidates: list[Candidate]  # In order. Only "auto" has GPUs and then the CPU.
    cpu: Candidate  # What a GPU's results are checked against.
    notices: list[str]  # Why a runtime or a GPU is not among them.


def choose(runtime: str | None, device: str) -> Choice:
    """List the runtimes and devices to try. One runtime that does not load leaves the other."""
    installed = [key for key, (_, _, needs) in _RUNTIMES.items() if all(map(find_spec, needs))]
    keys = [key for key in installed if runtime in (None, key)]
    if not keys:
        _, name, needs = _RUNTIMES[runtime or "onnx"]
        raise ModelError(f"{name} is not installed. Run: pip install {' '.join(needs)}")
    found: list[Candidate] = []
    notices = []
    for key in keys:
        if not found or _is_torch_worth_loading(device):
            try:
                found += _candidates_of(key)
            except ModelError as error:
                notices.append(str(error))
    if not found:
        raise ModelError(" ".join(notices))
    cpu = next(option for option in found if option.device == "cpu")
    if device == "cpu":
        return Choice([cpu], cpu, notices)
    gpus = [
        gpu for gpu in reversed(found) if gpu.device != "cpu" and device in ("auto", gpu.device)
    ]
    if not gpus and (unused := explain_unused_gpu(devices.this_machine())):
        notices.append(unused)
    if device == "auto":
        return Choice([*gpus, cpu], cpu, notices)
    if not gpus:
        names = " or ".join(_RUNTIMES[key][1] for key in keys)
        remedy = " ".join(notices) or "Install the GPU's driver, or choose another device."
        raise ModelError(f"No {device} device is available to {names}. {remedy}")
    return Choice(gpus, cpu, notices)


def cause_of(error: Exception) -> str:
    """Return a runtime's message. On a Windows that is not in English, it may not be UTF-8."""
    if isinstance(error, UnicodeDecodeError):
        return first_line(RuntimeError(error.object.decode(errors="replace")))
    return first_line(error)


def is_out_of_memory(error: Exception) -> bool:
    """Tell whether an error of any runtime or device says that a batch was too large."""
    return isinstance(error, MemoryError) or bool(
        _OUT_OF_MEMORY.search(f"{error} {cause_of(error)}")
    )


def _is_torch_worth_loading(device: str) -> bool:
    """Tell whether a GPU may need PyTorch, which takes seconds to import and is slow on a CPU."""
    if device == "auto":
        return "torch" in sys.modules or devices.this_machine().gpu is not None
    return device in ("cuda", "mps")


def _candidates_of(key: str) -> list[Candidate]:
    class_name, name, _ = _RUNTIMES[key]
    try:
        module = importlib.import_module(f".runtime_{key}", __package__)
        kinds = module.available_devices()
    except Exception as error:  # A broken install raises whatever its first missing part does.
        raise ModelError(f"{name} does not load ({cause_of(error)}). Install it again.") from error
    return [Candidate(name, kind, getattr(module, class_name)) for kind in kinds]
