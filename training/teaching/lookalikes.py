"""Finds the unreviewed tiles that may be of the same kind as some taught ones."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

RIDGE = 3.0
MISSED_SHARE = 0.15  # At most, of the taught images, scored as if they were unreviewed.
MIN_UNREVIEWED = 20  # Among fewer, the scores mean little.


def lookalikes(taught: Tensor, kinds: Tensor, others: Tensor) -> Tensor:
    """Flag the rows of `others` that resemble any group of the (taught images, kinds) flags.

    Ridge regression tells each group from the rest, with leave-one-out scores. The taught images'
    own scores then set the group's threshold, like the spies of Liu et al. (2002).
    """
    features = torch.cat([taught, others]).cpu()
    features = F.normalize(features - features.mean(0))
    inverse = torch.inverse(features @ features.t() + RIDGE * torch.eye(len(features)))
    members = torch.cat([kinds, kinds.new_zeros(len(others), kinds.size(1))]).cpu()
    scores = members.float() - inverse @ members.float() / inverse.diag()[:, None]
    flags = torch.zeros(len(others), dtype=torch.bool)
    for score, member in zip(scores.t(), members.t()):
        # Where a group stands far from the rest, the edge is half way out, and misses none.
        threshold = torch.minimum(score[member].quantile(MISSED_SHARE), score[member].mean() / 2)
        flags |= score[len(taught) :] >= threshold
    return flags.to(others.device)
