"""Batches sequences of different lengths."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

PAD = -1  # Fills short rows, and stands for an unknown label. The losses ignore it.


def pad_rows(rows: Sequence[Sequence[int]]) -> Tensor:
    """Rows of any lengths as one table."""
    return pad_sequence([torch.tensor(row) for row in rows], True, PAD)
