"""The Captioner that runs in this process, on the best runtime and device that really work."""

from __future__ import annotations

import importlib
import re
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import Protocol

import numpy as np

from ..core.captioner import CHIP_SIZES, Description
from ..core.errors import ModelError, first_line
from ..core.query_table import to_int8
from ..core.resample import resize_matrix
from .confidence import calibrated, evidence, likeliest_themes, named_scenes
from .devices import likely_gpu
from .folder import ModelFolder

# For each runtime: its class, its name for users, and the packages that it imports.
_RUNTIMES = {
    "onnx": ("OnnxRuntime", "ONNX Runtime", ("onnxruntime",)),
    "torch": ("TorchRuntime", "PyTorch", ("torch", "efficientnet_pytorch")),
}
_OUT_OF_MEMORY = re.compile("out of memory|failed to allocate|bad.alloc|E_OUTOFMEMORY", re.I)


class Runtime(Protocol):
    """A model loaded on one device."""

    device: str
    batch_size: int

    def infer(
        self, chips: np.ndarray, resize: np.ndarray, style: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, list[list[str]]]:
        """Return each chip's scene probabilities, search vector and words."""


class LocalCaptioner:
    """Describes chips with a model folder."""

    def __init__(
        self, model: ModelFolder, runtime: str | None = None, device: str = "auto"
    ) -> None:
        """Load the model and prove the device by one inference. Only "auto" may fall back."""
        self._spec = model.spec
        self.style = model.spec.default_style
        self.notices: list[str] = []
        *preferred, last = _candidates(runtime, device)
        for name, kind, load in preferred:
            try:
                self._start(load(model, kind))
            except Exception as error:  # A GPU that is listed but unusable fails in many ways.
                self.notices.append(f"{name} could not use the {kind} GPU ({first_line(error)}).")
            else:
                return
        name, kind, load = last
        if device == "auto" and kind == "cpu" and not preferred and likely_gpu():
            self.notices.append(
                "This machine seems to have a GPU. Install the GPU build to use it."
            )
        try:
            self._start(load(model, kind))
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(
                f"{name} could not run the model on {kind} ({first_line(error)}). "
                "Choose another device or runtime, or install the model again."
            ) from error

    def describe(self, chips: np.ndarray) -> list[Description]:
        """Describe (count, side, side, 3) RGB bytes, in smaller batches if memory runs out."""
        descriptions: list[Description] = []
        while len(batch := chips[len(descriptions) :][: self.batch_size]):
            try:
                descriptions += self._describe_batch(batch)
            except Exception as error:
                if not (isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error))):
                    raise
                if len(batch) == 1:
                    raise ModelError(
                        f"{self.device} has no memory for even one chip. "
                        "Close other programs, or choose the CPU."
                    ) from error
                self.batch_size = len(batch) // 2
        return descriptions

    def infer(self, chips: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[list[str]]]:
        """Return each chip's scene probabilities, search vector and words, as they come."""
        resize = resize_matrix(chips.shape[1], self._spec.architecture.input_px)
        style = np.full(len(chips), self._spec.styles.index(self.style), dtype=np.int64)
        return self._runtime.infer(np.ascontiguousarray(chips), resize, style)

    def _start(self, runtime: Runtime) -> None:
        self._runtime, self.device, self.batch_size = runtime, runtime.device, runtime.batch_size
        self._describe_batch(np.zeros((1, CHIP_SIZES[0], CHIP_SIZES[0], 3), dtype=np.uint8))

    def _describe_batch(self, chips: np.ndarray) -> list[Description]:
        probabilities, embeddings, captions = self.infer(chips)
        log_odds = evidence(probabilities, named_scenes(captions, self._spec.scenes))
        return [
            Description(" ".join(words), round(float(confidence), 3), theme, embedding.tobytes())
            for words, confidence, theme, embedding in zip(
                captions,
                calibrated(log_odds, self._spec.calibration),
                likeliest_themes(probabilities, self._spec.scenes),
                to_int8(embeddings)[0],
            )
        ]


_Candidate = tuple[str, str, Callable[[ModelFolder, str], Runtime]]


def _candidates(runtime: str | None, device: str) -> list[_Candidate]:
    """The runtimes and devices to try: GPUs first, then one CPU."""
    installed = [key for key, (_, _, needs) in _RUNTIMES.items() if all(map(find_spec, needs))]
    keys = [key for key in installed if runtime in (None, key)]
    if not keys:
        _, name, needs = _RUNTIMES[runtime or "onnx"]
        raise ModelError(f"{name} is not installed. Run: pip install {' '.join(needs)}")
    if len(keys) > 1 and (device == "cpu" or (device == "auto" and not likely_gpu())):
        keys = keys[:1]  # Importing PyTorch takes seconds, and it is slower on a CPU.
    found = [option for key in keys for option in _options(key) if device in ("auto", option[1])]
    if not found:
        raise ModelError(
            f"No {device} device is available to {' or '.join(_RUNTIMES[key][1] for key in keys)}. "
            "Install a GPU build of PyTorch and its driver, or choose the CPU."
        )
    gpus = [option for option in reversed(found) if option[1] != "cpu"]
    return gpus + [option for option in found if option[1] == "cpu"][:1]


def _options(key: str) -> Iterator[_Candidate]:
    class_name, name, _ = _RUNTIMES[key]
    try:
        module = importlib.import_module(f".runtime_{key}", __package__)
    except (ImportError, OSError) as error:
        raise ModelError(
            f"{name} does not load ({first_line(error)}). Install it again."
        ) from error
    return ((name, kind, getattr(module, class_name)) for kind in module.available_devices())
