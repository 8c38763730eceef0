"""Runs the exported graphs in ONNX Runtime. The graphs hold no weights of their own."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import onnxruntime as ort

from ...core.errors import ModelError, first_line
from ..folder import ENCODER_GRAPH, STEP_GRAPH, ModelFolder, damaged
from ..state import BeamState

ENCODER_INPUTS = ("chips", "resize", "style")
PROVIDERS = {
    "cuda": ("CUDAExecutionProvider", "a CUDA GPU"),
    "directml": ("DmlExecutionProvider", "a DirectML GPU"),
    "cpu": ("CPUExecutionProvider", "the CPU"),
}

# For older Windows builds, and for a program that loaded ONNX Runtime before `tilescribe`.
ort.disable_telemetry_events()


def available_devices() -> list[str]:
    """List the devices of this build of ONNX Runtime, best first."""
    return [
        name
        for name, (provider, _) in PROVIDERS.items()
        if provider in ort.get_available_providers()
    ]


class OnnxRuntime:
    """A `Runtime` with a session for the encoder's graph and one for the beam step's."""

    steps_unchecked = 1

    def __init__(self, model: ModelFolder, weights: dict[str, np.ndarray], device: str) -> None:
        self._model = model
        provider, label = PROVIDERS[device]
        # ONNX Runtime borrows these arrays, so they must live as long as the sessions do.
        self._weights = {
            name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in weights.items()
        }
        self._encoder, self._step = (
            self._session(graph, provider) for graph in (ENCODER_GRAPH, STEP_GRAPH)
        )
        if self._encoder.get_providers()[0] != provider:  # It falls back on the CPU in silence.
            raise ModelError(f"ONNX Runtime could not start {label}. Update its driver.")
        self.device = f"ONNX Runtime on {label}"
        self.batch_size = 16 if device == "cpu" else 64

    def encode(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        """Run `Network.forward`."""
        return _run(self._encoder, dict(zip(ENCODER_INPUTS, inputs)))

    def step(self, *state: np.ndarray) -> Sequence[np.ndarray]:
        """Run `BeamStep.forward`."""
        return _run(self._step, dict(zip(BeamState._fields, state)))

    def to_numpy(self, array: np.ndarray) -> np.ndarray:
        """Return the array, which is on the host already."""
        return array

    def _session(self, graph: str, provider: str) -> ort.InferenceSession:
        options = ort.SessionOptions()
        options.log_severity_level = 4
        options.enable_mem_pattern = False  # DirectML needs this, and batch shapes vary anyway.
        # Two sessions take turns, so an idle one must not spin on the other's cores.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        graph_bytes = self._model.file(graph).read_bytes()
        names = self._model.spec.graph_weights[graph]
        try:
            options.add_external_initializers(names, [self._weights[name] for name in names])
            return ort.InferenceSession(graph_bytes, options, providers=[provider])
        except Exception as error:  # Its errors have no narrower base in common.
            raise damaged(self._model.path, f"{graph}: {first_line(error)}") from error


def _run(session: ort.InferenceSession, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
    """Run a graph on the inputs that it has. Export drops those that its decoder ignores."""
    return session.run(None, {slot.name: inputs[slot.name] for slot in session.get_inputs()})
