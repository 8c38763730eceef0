"""Captions as tensors of word ids."""

from __future__ import annotations

from collections.abc import Sequence

from torch import Tensor

from ...models.folder import BOS_ID, EOS_ID
from ..optim.padding import PAD, pad_rows


def sentence_table(captions: Sequence[Sequence[str]], ids: dict[str, int]) -> Tensor:
    """Return (captions, length) word ids, from BOS to the full stop and padded with PAD."""
    return pad_rows([[BOS_ID, *(ids[word] for word in words), EOS_ID] for words in captions])


def word_pairs(sentences: Tensor, words: int) -> Tensor:
    """Count how often each word follows each other, as a (words, words) table."""
    first, second = sentences[:, :-1], sentences[:, 1:]
    return (first * words + second)[second != PAD].bincount(minlength=words**2).view(words, words)
