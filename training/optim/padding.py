"""Batches sequences of different lengths."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

PAD = -1  # Fills short rows, and stands for an unknown label. The losses ignore it.


def pad_rows(rows: Sequence[Sequence[int]]) -> Tensor:
    """Stack rows of any lengths into a (rows, longest) tensor, filled with PAD."""
    return pad_sequence([torch.tensor(row) for row in rows], True, PAD)
