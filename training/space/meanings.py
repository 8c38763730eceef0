"""Where tags lie in the shared space."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ...core.search.query_table import QueryTable
from ...core.tags import Tag
from ...models.folder import Architecture


def tag_meanings(tags: Sequence[Tag], table: QueryTable) -> Tensor:
    """Return the (tags, embedding_dim) unit mean of each tag's synonyms, or 0 if none is known."""
    sums = np.zeros((len(tags), Architecture.embedding_dim), dtype=np.float32)
    for total, tag in zip(sums, tags):
        for phrase in tag.synonyms:
            if (row := table.vector(phrase.replace(" ", "_"))) is not None:
                total += row / np.linalg.norm(row)
    return F.normalize(torch.from_numpy(sums))
