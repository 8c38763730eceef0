"""Runs the network in PyTorch: on CUDA, an Apple GPU or the CPU."""

from __future__ import annotations

import numpy as np
import torch

from ..core.errors import first_line
from .decoding import decode
from .folder import ModelFolder, damaged
from .network import Network
from .weights import load_weights


def available_devices() -> list[str]:
    """The devices that this build of PyTorch lists, best first."""
    found = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    return [*(name for name, present in found.items() if present), "cpu"]


def load_network(model: ModelFolder) -> Network:
    """The model's network on the CPU, ready for inference."""
    network, weights = Network(model.spec), load_weights(model)
    try:
        network.load_state_dict(
            {name: torch.tensor(weights[name]) for name in network.state_dict()}
        )
    except (KeyError, RuntimeError) as error:
        raise damaged(model.path, f"the weights do not fit: {first_line(error)}") from error
    return network.eval()


class TorchRuntime:
    """The network on one device."""

    def __init__(self, model: ModelFolder, device: str) -> None:
        self._spec, self._device = model.spec, device
        self._network = load_network(model).to(device)
        self._step = self._network.beam_step()
        label = {"cpu": "the CPU", "mps": "the Apple GPU"}.get(device)
        self.device = f"PyTorch on {label or f'CUDA ({torch.cuda.get_device_name()})'}"
        self.batch_size = 16 if device == "cpu" else 128

    @torch.inference_mode()
    def infer(
        self, chips: np.ndarray, resize: np.ndarray, style: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, list[list[str]]]:
        """Return each chip's scene probabilities, search vector and words."""
        inputs = (torch.tensor(array, device=self._device) for array in (chips, resize, style))
        # TF32 convolutions round enough to change some captions from those of a CPU.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            scenes, embeddings, *state = self._network(*inputs)
        return scenes.cpu().numpy(), embeddings.cpu().numpy(), decode(self._step, state, self._spec)
