"""What the encoder and each step of the beam search exchange, in either runtime."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Array = Any  # A numpy array in ONNX Runtime, and a tensor on any device in PyTorch.
StepFunction = Callable[..., Sequence[Array]]  # `BeamStep`, or a runtime's `step`.


class BeamState(NamedTuple):
    """The arguments of `BeamStep.forward`. The fields also name the inputs of `step.onnx`."""

    regions: Array  # (batch, regions, word_dim)
    image: Array  # (batch, word_dim)
    words: Array  # (batch, beams, length) word ids, starting with BOS. The best beam is first.
    cost: Array  # (batch, beams)
    word_sum: Array  # (batch, beams, word_dim): the sum of the vectors of `words`
    hidden: Array  # (batch, beams, hidden)
    cell: Array

    def advance(self, step: StepFunction) -> BeamState:
        """Return the state one word later."""
        return BeamState(self.regions, self.image, *step(*self))


class Encoded(NamedTuple):
    """What the network makes of a batch of chips before the beam search."""

    probabilities: Array  # (batch, kinds of scene), or (batch, 2, tags): see `inference.readers`
    embeddings: Array  # (batch, embedding_dim) unit vectors for search
    state: BeamState  # One empty beam for each chip.

    @classmethod
    def from_outputs(cls, outputs: Sequence[Array]) -> Encoded:
        """Name the flat outputs of `Network.forward`."""
        probabilities, embeddings, *state = outputs
        return cls(probabilities, embeddings, BeamState(*state))

    @property
    def projected_features(self) -> Array:
        """(batch, hidden): the decoder's initial cell state, a linear map of pooled features."""
        return self.state.cell[:, 0]
