"""The loop of the beam search, over numpy arrays or torch tensors alike."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..folder import EOS_ID, ModelSpec
from ..state import BeamState, StepFunction


def decode(
    step: StepFunction, state: BeamState, spec: ModelSpec, steps_unchecked: int = 1
) -> list[list[str]]:
    """Run `step` until each chip's best beam has ended, and return that beam's words.

    Costs only grow, so a finished beam that leads can never be overtaken, and its chip leaves
    the batch. That check makes a GPU wait for the host, so it runs every `steps_unchecked` steps.
    """
    captions: list[list[str]] = [[] for _ in range(len(state.words))]
    chips, last = list(range(len(captions))), spec.decoding.max_words + 1
    for length in range(1, last + 1):
        state = state.advance(step)
        if length % steps_unchecked and length < last:
            continue
        if any(map(math.isnan, state.cost[:, 0].tolist())):
            raise ArithmeticError("the decoder's results hold NaN")
        unfinished = []
        for row, ids in enumerate(state.words[:, 0].tolist()):
            if ids[-1] == EOS_ID or length == last:
                captions[chips[row]] = [spec.vocabulary[i] for i in ids if i > EOS_ID]
            else:
                unfinished.append(row)
        if not unfinished:
            break
        if len(unfinished) < len(chips):
            chips = [chips[row] for row in unfinished]
            state = BeamState._make(array[unfinished] for array in state)
    return captions


def hidden_states(step: StepFunction, state: BeamState, ids: Sequence[int]) -> list[list[float]]:
    """Force one chip's decoder through the words `ids`, and return `hidden` before each word."""
    hiddens = []
    for word in ids:
        hiddens.append(state.hidden[0, 0].tolist())
        first_beam = (array[:, :1] for array in step(*state))
        state = BeamState(state.regions, state.image, *first_beam)
        state.words[0, 0, -1] = word
    return hiddens
