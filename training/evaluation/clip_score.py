"""CLIP-S (Hessel et al. 2021), which needs no references, with SigLIP 2 in CLIP's place."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from torch.nn import functional as F

from ..data.examples import Example
from ..space.text_tower import embed_texts
from ..stages.distillation import frozen_teacher
from .bootstrap import Score, mean_score

WEIGHT = 2.5  # The authors' scale.


def clip_score(captions: Sequence[str], examples: Sequence[Example], cache: Path) -> Score:
    """Return the mean scaled cosine between each image and its caption."""
    _, images = frozen_teacher(cache, "cpu").grids(examples)
    cosines = F.cosine_similarity(images.float(), embed_texts(captions, cache))
    return mean_score(WEIGHT * cosines.clamp(min=0).numpy())
