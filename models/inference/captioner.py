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
from ...core.tags import EVEN_CHANCE
from ..devices import likely_gpu
from ..folder import FAMILIARITY_FILE, GREY_STYLE, PLAIN_STYLE, ModelFolder
from ..state import Encoded
from .decoding import decode, hidden_states
from .familiarity import ground_probability, softmax
from .readers import confidence, reader_for
from .runtimes import Runtime, candidates
from .weights import load_weights, read_tensors

GREY_CHROMA = 3  # The most that compression moves a grey pixel's bands apart.
_OUT_OF_MEMORY = re.compile("out of memory|failed to allocate|bad.alloc|E_OUTOFMEMORY", re.I)


class Inference(NamedTuple):
    """The network's own output for a batch."""

    probabilities: np.ndarray  # See `Encoded`.
    embeddings: np.ndarray  # (batch, embedding_dim) unit vectors
    projected_features: np.ndarray  # (batch, hidden): see `Encoded`
    captions: list[list[str]]


class LocalCaptioner:
    """Describes chips with a model folder."""

    device: str
    batch_size: int

    def __init__(
        self, model: ModelFolder, runtime: str | None = None, device: str = "auto"
    ) -> None:
        """Load the model, and test the device with one inference. Only "auto" may fall back."""
        self._spec, self._reader = model.spec, reader_for(model.spec)
        self.style = model.spec.default_style
        self.notices: list[str] = []
        options, self._weights = candidates(runtime, device), load_weights(model)
        has_probes = model.has(FAMILIARITY_FILE)
        self._probes = read_tensors(model.file(FAMILIARITY_FILE)) if has_probes else None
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
        """Run the encoder and the beam search on one (batch, side, side, 3) batch of bytes."""
        encoded, runtime = self.encode(chips), self._runtime
        captions = decode(runtime.step, encoded.state, self._spec, runtime.steps_unchecked)
        return Inference(
            probabilities=runtime.to_numpy(encoded.probabilities),
            embeddings=runtime.to_numpy(encoded.embeddings),
            projected_features=runtime.to_numpy(encoded.projected_features),
            captions=captions,
        )

    def attention(self, chip: np.ndarray, caption: str) -> np.ndarray:
        """Return the (words, side, side) attention weights over the chip, for each word."""
        if self._spec.architecture.decoder != "attention":
            raise ModelError("This model's decoder has no attention map. Choose a bundled model.")
        ids = {word: number for number, word in enumerate(self._spec.vocabulary)}
        if unknown := [word for word in caption.split() if word not in ids]:
            raise ModelError(f"This model cannot say {unknown[0]}. Choose a caption that it wrote.")
        state = self.encode(chip[None]).state
        regions = self._runtime.to_numpy(state.regions[0])
        word_ids = [ids[word] for word in caption.split()]
        hiddens = np.array(hidden_states(self._runtime.step, state, word_ids))
        query = self._weights["decoder.query.weight"]
        scores = hiddens[:, : query.shape[1]] @ query.T @ regions.T
        side = math.isqrt(len(regions))
        return softmax(scores / math.sqrt(regions.shape[1])).reshape(-1, side, side)

    def encode(self, chips: np.ndarray) -> Encoded:
        """Run the encoder alone. Its results stay on the device."""
        resize = resize_matrix(chips.shape[1], self._spec.architecture.input_px)
        style = np.array([*map(self._spec.styles.index, self._styles(chips))], dtype=np.int64)
        outputs = self._runtime.encode(np.ascontiguousarray(chips), resize, style)
        return Encoded.from_outputs(outputs)

    def _styles(self, chips: np.ndarray) -> list[str]:
        """Return each chip's style. The plain one has a twin for chips with no colour."""
        if self.style != PLAIN_STYLE:
            return [self.style] * len(chips)
        chroma = np.ptp(chips[:, ::8, ::8], axis=-1).max(axis=(1, 2))
        return [GREY_STYLE if is_grey else PLAIN_STYLE for is_grey in chroma <= GREY_CHROMA]

    def _start(self, runtime: Runtime) -> None:
        self._runtime, self.device, self.batch_size = runtime, runtime.device, runtime.batch_size
        self._describe_batch(np.zeros((1, CHIP_SIZES[0], CHIP_SIZES[0], 3), dtype=np.uint8))

    def _describe_batch(self, chips: np.ndarray) -> list[Description]:
        inference, familiarity = self.infer(chips), np.ones(len(chips))
        if self._probes:
            familiarity = ground_probability(self._probes, chips, inference.projected_features)
        readings = map(self._reader.read, inference.probabilities, inference.captions)
        embeddings, _ = to_int8(inference.embeddings)
        return [
            Description(
                caption=" ".join(words),
                confidence=round(familiar * confidence(odds, self._spec.calibration), 3),
                theme=theme if familiar >= EVEN_CHANCE else UNFAMILIAR,
                embedding=embedding.tobytes(),
                tags=tags if familiar >= EVEN_CHANCE else "",
                tag_chances=chances,
            )
            for words, (odds, theme, tags, chances), familiar, embedding in zip(
                inference.captions, readings, familiarity.tolist(), embeddings
            )
        ]
