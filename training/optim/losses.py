"""The losses of the paper (equations 1 and 5 to 7), of tags and of search."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

from .padding import PAD

# Mean word vectors all lie close together. This brings their loss to the size of the teacher's.
CAPTION_GAIN = 20.0
WORD_TEMPERATURE = 0.05


def distance(predicted: Tensor, target: Tensor) -> Tensor:
    """Compute smooth L1, summed over the last axis as in the authors' code."""
    return F.smooth_l1_loss(predicted, target, reduction="none").sum(-1)


def masked_mean(vectors: Tensor, mask: Tensor) -> Tensor:
    """Average the (batch, length, dim) vectors that a (batch, length) mask keeps."""
    return (vectors * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


def mean_word_loss(predicted: Tensor, target: Tensor) -> Tensor:
    """Compute equation 1 between (batch, word_dim) image vectors and mean word vectors."""
    return CAPTION_GAIN * distance(predicted, target).mean()


def caption_losses(
    predicted: Tensor, target: Tensor, mask: Tensor, image: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Compute the token, sentence and image losses of (batch, length, word_dim) predictions."""
    sentence = masked_mean(predicted, mask)
    return (
        (distance(predicted, target) * mask).sum() / mask.sum(),
        distance(sentence, masked_mean(target, mask)).mean(),
        distance(sentence, image).mean(),
    )


def word_choice_loss(predicted: Tensor, vectors: Tensor, words: Tensor) -> Tensor:
    """Compute the cross-entropy of the (n,) `words`, with cosines to all `vectors` as logits."""
    return F.cross_entropy(predicted @ vectors.t() / WORD_TEMPERATURE, words)


def tag_loss(logits: Tensor, targets: Tensor, known: Tensor, frequencies: Tensor) -> Tensor:
    """Compute the cross-entropy of (batch, QUESTIONS, tags) answers, where they are `known`.

    A rare tag's positives weigh more. The logit is shifted by as much, so it stays a true one.
    """
    weight = (frequencies + 0.01) ** -0.3
    present, _, named = F.binary_cross_entropy_with_logits(
        logits + weight.log(), targets, known, reduction="none", pos_weight=weight
    ).mean((0, 2))
    return 5 * present + named + 0.15 * F.cross_entropy(logits[:, 1], targets[:, 1])


def scene_loss(logits: Tensor, scenes: Tensor) -> Tensor:
    """Compute label-smoothed cross-entropy, which is zero for an image whose scene is PAD."""
    return F.cross_entropy(
        logits, scenes, ignore_index=PAD, reduction="none", label_smoothing=0.05
    ).mean()


def contrastive_loss(
    images: Tensor, queries: Tensor, temperature: float, query_share: float = 0.5
) -> Tensor:
    """Compute InfoNCE between (batch, dim) unit vectors whose rows match.

    `query_share` weighs the query-to-image direction, and the rest the image-to-query one.
    """
    logits = images @ queries.t() / temperature
    pairs = torch.arange(len(logits), device=logits.device)
    return F.cross_entropy(logits, pairs).lerp(F.cross_entropy(logits.t(), pairs), query_share)
