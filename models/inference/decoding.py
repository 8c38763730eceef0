"""The loop of the beam search, over numpy arrays or torch tensors alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..folder import EOS_ID, ModelSpec

State = Sequence[Any]  # The arguments of `BeamStep.forward`.
ENCODER_INPUTS = ("chips", "resize", "style")
STEP_INPUTS = ("regions", "image", "words", "cost", "word_sum", "hidden", "cell")


def decode(
    step: Callable[..., State], state: State, spec: ModelSpec, steps_unchecked: int = 1
) -> list[list[str]]:
    """Run `step` until each chip's best beam has ended, and return that beam's words.

    Costs only grow, so a finished beam that leads can never be overtaken, and its chip leaves
    the batch. Finding that out makes a GPU wait for the host, so it takes several steps unchecked.
    """
    captions: list[list[str]] = [[] for _ in range(len(state[0]))]
    chips, last = list(range(len(captions))), spec.decoding.max_words + 1
    for length in range(1, last + 1):
        state = (*state[:2], *step(*state))
        if length % steps_unchecked and length < last:
            continue
        going = []
        for index, ids in enumerate(state[2][:, 0].tolist()):
            if ids[-1] == EOS_ID or length == last:
                captions[chips[index]] = [spec.vocabulary[i] for i in ids if i > EOS_ID]
            else:
                going.append(index)
        if not going:
            break
        if len(going) < len(chips):
            chips, state = [chips[index] for index in going], [array[going] for array in state]
    return captions


def replay(step: Callable[..., State], state: State, ids: Sequence[int]) -> list[list[float]]:
    """Lead one chip's decoder through the words `ids`. Returns the state that looked for each."""
    hiddens = []
    for word in ids:
        hiddens.append(state[5][0, 0].tolist())
        state = (*state[:2], *(array[:, :1] for array in step(*state)))
        state[2][0, 0, -1] = word
    return hiddens
