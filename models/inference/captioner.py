"""The Captioner that runs in this process, on the best runtime and device that really work."""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.captioning.captioner import CHIP_SIZES, Description
from ...core.errors import ModelError
from ...core.imagery.resample import resize_matrix
from ...core.imagery.sample_chip import draw_chip
from ...core.layer.schema import UNFAMILIAR
from ...core.search.query_table import to_int8
from ...core.tags import EVEN_CHANCE
from .. import devices
from ..folder import FAMILIARITY_FILE, GREY_STYLE, PLAIN_STYLE, ModelFolder
from ..state import Encoded
from .decoding import decode, hidden_states
from .familiarity import ground_probability, softmax
from .proof import check_against_cpu, require_finite
from .readers import confidence, reader_for
from .runtimes import Runtime, cause_of, choose, is_out_of_memory
from .weights import load_weights, read_tensors

GREY_CHROMA = 3  # The most that compression moves a grey pixel's bands apart.


class Inference(NamedTuple):
    """The network's own output for a batch."""

    probabilities: np.ndarray  # See `Encoded`.
    embeddings: np.ndarray  # (batch, embedding_dim) unit vectors
    projected_features: np.ndarray  # (batch, hidden): see `Encoded`
    captions: list[list[str]]


class LocalCaptioner:
    """Describes chips with a model folder.

    A GPU must agree with the CPU on a drawn chip, and again on the first real one. If it does not,
    or fails later, the device "auto" moves on to the next, and `device` and `notices` follow.
    """

    device: str
    batch_size: int
    _runtime: Runtime
    _needs_proof: bool  # On a real chip.

    def __init__(
        self, model: ModelFolder, runtime: str | None = None, device: str = "auto"
    ) -> None:
        """Load the model on the first device that works."""
        self._model, self._spec, self._reader = model, model.spec, reader_for(model.spec)
        self.style = model.spec.default_style
        self._candidates, self._cpu_candidate, self.notices = choose(runtime, device)
        self._weights = load_weights(model)
        has_probes = model.has(FAMILIARITY_FILE)
        self._probes = read_tensors(model.file(FAMILIARITY_FILE)) if has_probes else None
        self._start()

    def describe(self, chips: np.ndarray) -> list[Description]:
        """Describe (count, side, side, 3) RGB bytes, in smaller batches if memory runs out."""
        descriptions: list[Description] = []
        while len(batch := chips[len(descriptions) :][: self.batch_size]):
            try:
                if self._needs_proof:
                    check_against_cpu(self._runtime, self._cpu, self._inputs(batch[:1]))
                    self._needs_proof = False
                descriptions += self._describe_in_threads(batch)
            except Exception as error:  # A GPU fails in many ways.
                if is_out_of_memory(error) and len(batch) > 1:
                    self.batch_size = len(batch) // 2
                else:
                    self._pass_over(error)
                    self._start()
        return descriptions

    def infer(self, chips: np.ndarray) -> Inference:
        """Run the encoder and the beam search on one (batch, side, side, 3) batch of bytes."""
        encoded, runtime = self.encode(chips), self._runtime
        captions = decode(runtime.step, encoded.state, self._spec, runtime.steps_unchecked)
        inference = Inference(
            probabilities=runtime.to_numpy(encoded.probabilities),
            embeddings=runtime.to_numpy(encoded.embeddings),
            projected_features=runtime.to_numpy(encoded.projected_features),
            captions=captions,
        )
        require_finite(inference.probabilities, inference.embeddings, inference.projected_features)
        return inference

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
        return Encoded.from_outputs(self._runtime.encode(*self._inputs(chips)))

    def _inputs(self, chips: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the arguments of `Network.forward`."""
        resize = resize_matrix(chips.shape[1], self._spec.architecture.input_px)
        style = np.array([*map(self._spec.styles.index, self._styles(chips))], dtype=np.int64)
        return np.ascontiguousarray(chips), resize, style

    def _styles(self, chips: np.ndarray) -> list[str]:
        """Return each chip's style. The plain one has a twin for chips with no colour."""
        if self.style != PLAIN_STYLE:
            return [self.style] * len(chips)
        chroma = np.ptp(chips[:, ::8, ::8], axis=-1).max(axis=(1, 2))
        return [GREY_STYLE if is_grey else PLAIN_STYLE for is_grey in chroma <= GREY_CHROMA]

    @cached_property
    def _cpu(self) -> Runtime:
        """What a GPU is checked against."""
        return self._cpu_candidate.load(self._model.exact, self._weights, "cpu")

    def _start(self) -> None:
        """Load the first of the remaining candidates that captions the drawn chip rightly."""
        chips = draw_chip(CHIP_SIZES[0])[None]
        while True:
            _, device, load = self._candidates[0]
            self._needs_proof = device != "cpu"
            try:
                self._runtime = load(self._model, self._weights, device)
                if self._needs_proof:
                    check_against_cpu(self._runtime, self._cpu, self._inputs(chips))
                self._describe_batch(chips)
            except Exception as error:
                self._pass_over(error)
            else:
                self.device, self.batch_size = self._runtime.device, self._runtime.batch_size
                return

    def _pass_over(self, error: Exception) -> None:
        """Note why the current candidate is dropped. Raises `ModelError` if it is the last."""
        (name, device, _), gpu = self._candidates[0], devices.this_machine().gpu
        where = f"{device}, {gpu.name}" if gpu and device != "cpu" else device
        cause, remedy = cause_of(error), "Choose another device or runtime."
        if is_out_of_memory(error):
            cause = "it has no memory for even one chip"
            remedy = "Close other programs, or choose another device."
        failure = f"{name} could not run on {where} ({cause})."
        if len(self._candidates) == 1:
            if isinstance(error, ModelError):
                raise error
            raise ModelError(f"{failure} {remedy}") from error
        self.notices.append(failure)
        del self._candidates[0]

    def _describe_in_threads(self, chips: np.ndarray) -> list[Description]:
        first, *others = np.array_split(chips, min(self._runtime.threads, len(chips)))
        with ThreadPoolExecutor(self._runtime.threads) as pool:
            rest = pool.map(self._describe_batch, others)
            return [said for part in (self._describe_batch(first), *rest) for said in part]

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
