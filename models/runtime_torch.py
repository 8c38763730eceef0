"""Runs the network in PyTorch: on CUDA, an Apple GPU or the CPU."""

from __future__ import annotations

import numpy as np
import torch

from ..core.errors import first_line
from .decoding import State
from .folder import ModelFolder, damaged
from .network import Network


def available_devices() -> list[str]:
    """The devices that this build of PyTorch lists, best first."""
    found = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    return [*(name for name, present in found.items() if present), "cpu"]


class TorchRuntime:
    """See `Runtime`."""

    def __init__(self, model: ModelFolder, weights: dict[str, np.ndarray], device: str) -> None:
        network = Network(model.spec)
        try:
            network.load_state_dict(
                {name: torch.tensor(weights[name]) for name in network.state_dict()}
            )
        except (KeyError, RuntimeError) as error:
            raise damaged(model.path, f"the weights do not fit: {first_line(error)}") from error
        self._device = device
        self._network = network.requires_grad_(False).eval().to(device)
        self.step = self._network.beam_step()
        label = {"cpu": "the CPU", "mps": "the Apple GPU"}.get(device)
        self.device = f"PyTorch on {label or f'CUDA ({torch.cuda.get_device_name()})'}"
        self.batch_size = 16 if device == "cpu" else 128

    def encode(self, *inputs: np.ndarray) -> State:
        """Run `Network.forward`."""
        # TF32 convolutions round enough to change some captions from those of a CPU.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            return self._network(*(torch.tensor(array, device=self._device) for array in inputs))

    def to_numpy(self, array: torch.Tensor) -> np.ndarray:
        """Bring a result to the host."""
        return array.cpu().numpy()
