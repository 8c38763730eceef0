"""The losses of the paper (equations 1 and 5 to 7), of distillation and of search."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

from .padding import PAD

# Mean word vectors all lie close together. This brings their loss to the size of the teacher's.
CAPTION_GAIN = 20.0
NEIGHBOUR_TEMPERATURE, WORD_TEMPERATURE = 0.1, 0.05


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


def neighbour_loss(student: Tensor, teacher: Tensor, others: Tensor, itself: Tensor) -> Tensor:
    """Compute the KL divergence between the student's and teacher's similarities to `others`.

    `student` and `teacher` are (batch, channels). `itself` is each image's own row of `others`,
    which is left out.
    """
    others = F.normalize(others, dim=-1) / NEIGHBOUR_TEMPERATURE
    student_log_p, teacher_log_p = (
        (F.normalize(rows, dim=-1) @ others.t()).scatter(1, itself[:, None], -1e4).log_softmax(-1)
        for rows in (student, teacher)
    )
    return F.kl_div(student_log_p, teacher_log_p, reduction="batchmean", log_target=True)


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
