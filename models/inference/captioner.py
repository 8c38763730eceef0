"""The Captioner that runs in this process, on the best runtime and device that really work."""

from __future__ import annotations

import math
import re
from typing import NamedTuple

import numpy as np

from ...core.captioning.captioner import CHIP_SIZES, Description
from ...core.errors import ModelError, first_line
from ...core.imagery.resample import resize_matrix
from ...core.layer.schema import UNFAMILIAR
from ...core.search.query_table import to_int8
from ..devices import likely_gpu
from ..folder import FAMILIARITY_FILE, ModelFolder
from .confidence import calibrated, evidence, likeliest_themes, named_scenes, softmax
from .decoding import State, decode, replay
from .familiarity import ground_chance
from .runtimes import Runtime, candidates
from .weights import load_weights, read_tensors

_OUT_OF_MEMORY = re.compile("out of memory|failed to allocate|bad.alloc|E_OUTOFMEMORY", re.I)


class Inference(NamedTuple):
    """The network's own output for a batch."""

    scenes: np.ndarray  # (batch, kinds of scene) probabilities
    embeddings: np.ndarray
    gist: np.ndarray  # (batch, hidden): the decoder's first state, a linear map of the features
    captions: list[list[str]]


class LocalCaptioner:
    """Describes chips with a model folder."""

    device: str
    batch_size: int

    def __init__(
        self, model: ModelFolder, runtime: str | None = None, device: str = "auto"
    ) -> None:
        """Load the model and prove the device by one inference. Only "auto" may fall back."""
        self._spec = model.spec
        self.style = model.spec.default_style
        self.notices: list[str] = []
        options, self._weights = candidates(runtime, device), load_weights(model)
        probe = model.path / FAMILIARITY_FILE
        self._probes = read_tensors(probe) if probe.exists() else None
        if device == "auto" and options[0].device == "cpu" and likely_gpu():
            self.notices.append(
                "This machine seems to have a GPU. Install the GPU build to use it."
            )
        for option in options:
            try:
                self._start(option.load(model, self._weights, option.device))
            except Exception as error:  # A GPU that is listed but unusable fails in many ways.
                failure = f"{option.name} could not run on {option.device} ({first_line(error)})."
                if option is not options[-1]:
                    self.notices.append(failure)
                elif isinstance(error, ModelError):
                    raise
                else:
                    remedy = "Choose another device or runtime, or install the model again."
                    raise ModelError(f"{failure} {remedy}") from error
            else:
                break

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

    def infer(self, chips: np.ndarray) -> Inference:
        """Run the network on one batch."""
        scenes, embeddings, *state = self.encode(chips)
        captions = decode(self._runtime.step, state, self._spec, self._runtime.steps_unchecked)
        arrays = map(self._runtime.to_numpy, (scenes, embeddings, state[-1][:, 0]))
        return Inference._make([*arrays, captions])

    def gist(self, chips: np.ndarray) -> np.ndarray:
        """That part of `infer`'s result alone, which needs no beam search."""
        return self._runtime.to_numpy(self.encode(chips)[-1][:, 0])

    def attention(self, chip: np.ndarray, caption: str) -> np.ndarray:
        """(words, side, side) weights: where the decoder looks as it says each word."""
        if self._spec.architecture.decoder != "attention":
            raise ModelError("This model's decoder has no attention map. Choose a bundled model.")
        ids = {word: number for number, word in enumerate(self._spec.vocabulary)}
        if unknown := [word for word in caption.split() if word not in ids]:
            raise ModelError(f"This model cannot say {unknown[0]}. Choose a caption that it wrote.")
        _, _, *state = self.encode(chip[None])
        regions = self._runtime.to_numpy(state[0][0])
        hiddens = np.array(replay(self._runtime.step, state, [ids[it] for it in caption.split()]))
        scores = hiddens @ self._weights["decoder.query.weight"].T @ regions.T
        side = math.isqrt(len(regions))
        return softmax(scores / math.sqrt(regions.shape[1])).reshape(-1, side, side)

    def encode(self, chips: np.ndarray) -> State:
        """Run the encoder alone. Its results stay on the device."""
        resize = resize_matrix(chips.shape[1], self._spec.architecture.input_px)
        style = np.full(len(chips), self._spec.styles.index(self.style), dtype=np.int64)
        return self._runtime.encode(np.ascontiguousarray(chips), resize, style)

    def _start(self, runtime: Runtime) -> None:
        self._runtime, self.device, self.batch_size = runtime, runtime.device, runtime.batch_size
        self._describe_batch(np.zeros((1, CHIP_SIZES[0], CHIP_SIZES[0], 3), dtype=np.uint8))

    def _describe_batch(self, chips: np.ndarray) -> list[Description]:
        said, spec = self.infer(chips), self._spec
        log_odds = evidence(said.scenes, named_scenes(said.captions, spec.scenes))
        familiar = np.ones(len(chips))
        if self._probes:
            familiar = ground_chance(self._probes, chips, said.gist)
        confidences = calibrated(log_odds, spec.calibration) * familiar
        themes = np.where(familiar < 0.5, UNFAMILIAR, likeliest_themes(said.scenes, spec.scenes))
        return [
            Description(" ".join(words), round(confidence, 3), theme, embedding.tobytes())
            for words, confidence, theme, embedding in zip(
                said.captions, confidences.tolist(), themes.tolist(), to_int8(said.embeddings)[0]
            )
        ]
