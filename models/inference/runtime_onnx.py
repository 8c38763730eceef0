"""Runs the exported graphs in ONNX Runtime. The graphs hold no weights of their own."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import NamedTuple

import numpy as np
import onnxruntime as ort

from ...core.errors import first_line
from ..devices import processor
from ..folder import ENCODER_GRAPH, FAST_ENCODER_GRAPH, STEP_GRAPH, ModelFolder, damaged
from ..int8 import with_integer_layers
from ..state import BeamState

ENCODER_INPUTS = ("chips", "resize", "style")
MAX_THREADS, THREAD_CHIPS, GPU_CHIPS = 32, 16, 64
CACHED_CHIPS = 2  # The encoder's values for so many stay in a core's cache.


class Provider(NamedTuple):
    """One of ONNX Runtime's execution providers."""

    name: str
    label: str
    options: dict[str, str]
    runs_steps: bool = True  # A step's shapes change at each word, which some must compile anew.


PROVIDERS = {
    # By default, cuDNN would time all of its algorithms again for each size of batch.
    "cuda": Provider(
        "CUDAExecutionProvider", "a CUDA GPU", {"cudnn_conv_algo_search": "HEURISTIC"}
    ),
    # By default, it would take a laptop's built-in graphics.
    "directml": Provider(
        "DmlExecutionProvider",
        "a DirectML GPU",
        {"performance_preference": "high_performance", "device_filter": "gpu"},
        runs_steps=False,
    ),
    "mps": Provider(
        "CoreMLExecutionProvider",
        "the Apple GPU",
        {"ModelFormat": "MLProgram", "MLComputeUnits": "CPUAndGPU"},
        runs_steps=False,
    ),
    "cpu": Provider("CPUExecutionProvider", "the CPU", {}),
}

# For older Windows builds, and for a program that loaded ONNX Runtime before `tilescribe`.
ort.disable_telemetry_events()


def available_devices() -> list[str]:
    """List the devices of this build of ONNX Runtime, best first."""
    built = ort.get_available_providers()
    names = [name for name, provider in PROVIDERS.items() if provider.name in built]
    return [name for name in names if name != "mps" or processor() == "aarch64"]


class OnnxRuntime:
    """A `Runtime` with a session for the encoder's graph and one for the beam step's.

    On a CPU each core takes its own chips, since the graphs' operations are too small to share.
    """

    steps_unchecked = 1

    def __init__(self, model: ModelFolder, weights: dict[str, np.ndarray], device: str) -> None:
        self._model, self._is_cpu = model, device == "cpu"
        self.threads = min(os.cpu_count() or 1, MAX_THREADS) if self._is_cpu else 1
        self.batch_size = THREAD_CHIPS * self.threads if self._is_cpu else GPU_CHIPS
        provider = PROVIDERS[device]
        if device == "cuda" and hasattr(ort, "preload_dlls"):  # New in 1.21.
            with redirect_stdout(sys.stderr):
                ort.preload_dlls()  # Finds the CUDA libraries that pip installed.
        is_fast = self._is_cpu and FAST_ENCODER_GRAPH in model.spec.graph_weights
        # Rounding to integers would magnify the slight effect that a batch has on its chips.
        self._chips_at_once = 1 if is_fast else CACHED_CHIPS if self._is_cpu else GPU_CHIPS
        if is_fast:
            weights = with_integer_layers(weights, model.spec.graph_weights[FAST_ENCODER_GRAPH])
        # ONNX Runtime borrows these arrays, so they must live as long as the sessions do.
        self._weights = {
            name: ort.OrtValue.ortvalue_from_numpy(array) for name, array in weights.items()
        }
        self._encoder = self._session(FAST_ENCODER_GRAPH if is_fast else ENCODER_GRAPH, provider)
        self._step = self._session(
            STEP_GRAPH, provider if provider.runs_steps else PROVIDERS["cpu"]
        )
        self.device = f"ONNX Runtime on {provider.label}"

    def encode(self, *inputs: np.ndarray) -> Sequence[np.ndarray]:
        """Run `Network.forward`."""
        (chips, resize, styles), size = inputs, self._chips_at_once
        parts = (
            dict(zip(ENCODER_INPUTS, (chips[at : at + size], resize, styles[at : at + size])))
            for at in range(0, len(chips), size)
        )
        return [*map(np.concatenate, zip(*(_run(self._encoder, part) for part in parts)))]

    def step(self, *state: np.ndarray) -> Sequence[np.ndarray]:
        """Run `BeamStep.forward`."""
        return _run(self._step, dict(zip(BeamState._fields, state)))

    def from_numpy(self, array: np.ndarray) -> np.ndarray:
        """Return the array, which a session copies as it needs."""
        return array

    def to_numpy(self, array: np.ndarray) -> np.ndarray:
        """Return the array, which is on the host already."""
        return array

    def _session(self, graph: str, provider: Provider) -> ort.InferenceSession:
        options = ort.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = 1 if self._is_cpu else 0  # Zero stands for all.
        options.enable_mem_pattern = False  # DirectML needs this, and batch shapes vary anyway.
        # Two sessions take turns, so an idle one must not spin on the other's cores.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        graph_bytes = self._model.file(graph).read_bytes()
        names = self._model.spec.graph_weights[graph]
        try:
            options.add_external_initializers(names, [self._weights[name] for name in names])
            session = ort.InferenceSession(
                graph_bytes, options, [(provider.name, provider.options)], enable_fallback=False
            )
        except Exception as error:  # Its errors have no narrower base in common.
            if provider is not PROVIDERS["cpu"]:
                raise
            raise damaged(self._model.path, f"{graph}: {first_line(error)}") from error
        # It would move to the CPU in silence: as it loads, and after any error of a GPU.
        session.disable_fallback()
        if session.get_providers()[0] != provider.name:
            raise RuntimeError(f"{provider.name} did not load: its libraries or driver are unfit")
        return session


def _run(session: ort.InferenceSession, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
    """Run a graph on the inputs that it has. Export drops those that its decoder ignores."""
    return session.run(None, {slot.name: inputs[slot.name] for slot in session.get_inputs()})
