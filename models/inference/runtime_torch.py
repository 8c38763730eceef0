"""Runs the network in PyTorch: on CUDA, an Apple GPU or the CPU."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from ...core.errors import first_line
from ..folder import ModelFolder, damaged
from ..network.network import Network

GPU_STEPS_UNCHECKED = 12  # Most captions are no longer, so one look at the beams usually does.
BYTES_PER_INPUT_PIXEL = 400  # A generous estimate of a chip's activations, at half precision.
SMALLEST_BATCH, LARGEST_BATCH = 8, 512


def available_devices() -> list[str]:
    """List the devices of this build of PyTorch, best first."""
    found = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    return [*(name for name, present in found.items() if present), "cpu"]


def load_network(model: ModelFolder, weights: dict[str, np.ndarray]) -> Network:
    """Build the model's network from `weights`, on the CPU and in evaluation mode."""
    network = Network(model.spec)
    try:
        network.load_state_dict(
            {name: torch.tensor(weights[name]) for name in network.state_dict()}
        )
    except (KeyError, RuntimeError) as error:
        raise damaged(model.path, f"the weights do not fit: {first_line(error)}") from error
    return network.eval()


def batch_size_for(free_bytes: int, input_px: int) -> int:
    """Return how many chips fit into half of a GPU's free memory, as a multiple of 8."""
    chips = free_bytes // 2 // (BYTES_PER_INPUT_PIXEL * input_px**2)
    return min(max(chips // 8 * 8, SMALLEST_BATCH), LARGEST_BATCH)


class TorchRuntime:
    """A `Runtime`. On CUDA, matrix products are in half precision and beam costs in single."""

    threads = 1  # PyTorch shares each operation among the cores itself.

    def __init__(self, model: ModelFolder, weights: dict[str, np.ndarray], device: str) -> None:
        self._device, self.half = device, device == "cuda"
        self._network = load_network(model, weights).requires_grad_(False).to(device)
        self._step = self._network.beam_step()
        label = {"cpu": "the CPU", "mps": "the Apple GPU"}.get(device)
        self.device = f"PyTorch on {label or f'CUDA ({torch.cuda.get_device_name()})'}"
        self.steps_unchecked = 1 if device == "cpu" else GPU_STEPS_UNCHECKED
        self.batch_size = 16 if device == "cpu" else 128
        if device == "cuda":
            free_bytes, _ = torch.cuda.mem_get_info()
            self.batch_size = batch_size_for(free_bytes, model.spec.architecture.input_px)

    def encode(self, *inputs: np.ndarray) -> Sequence[torch.Tensor]:
        """Run `Network.forward`."""
        with self._precision():
            return self._network(*map(self.from_numpy, inputs))

    def step(self, *state: torch.Tensor) -> Sequence[torch.Tensor]:
        """Run `BeamStep.forward`."""
        with self._precision():
            return self._step(*state)

    def to_numpy(self, array: torch.Tensor) -> np.ndarray:
        """Bring a result to the host."""
        return (array.float() if array.is_floating_point() else array).cpu().numpy()

    def from_numpy(self, array: np.ndarray) -> torch.Tensor:
        """Copy to the device. From pinned memory, the copy overlaps the queuing of kernels."""
        tensor, pinned = torch.tensor(array), self._device == "cuda"
        return (tensor.pin_memory() if pinned else tensor).to(self._device, non_blocking=pinned)

    def _precision(self) -> torch.autocast:
        return torch.autocast("cuda" if self._device == "cuda" else "cpu", torch.half, self.half)
