"""Builds the query table of search from the trained word tower."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional as F

from ...core.search.query_table import QueryTable, to_int8
from ..data.corpus import Corpus
from ..optim.padding import PAD
from .scene_heads import SearchTowers

COMMON_COUNT, NEIGHBOUR_TEMPERATURE = 20, 0.05


def build_query_table(towers: SearchTowers, corpus: Corpus) -> QueryTable:
    """Return the table with an int8 row in the search space for every GloVe word."""
    return QueryTable(corpus.glove.words, *to_int8(_query_rows(towers, corpus).cpu().numpy()))


@torch.no_grad()
def _query_rows(towers: SearchTowers, corpus: Corpus) -> Tensor:
    """Compute a row for each GloVe word, and blend those of rare words with common neighbours'."""
    rows = towers.eval().rows(corpus.glove_vectors)
    counts = corpus.bags[corpus.bags != PAD].bincount(minlength=len(rows))
    common = (counts >= COMMON_COUNT) & ~corpus.is_stop_word
    if not common.any():
        return rows
    centred = F.normalize(corpus.glove_vectors - corpus.glove_vectors.mean(0))
    similarity = centred @ centred[common].t() / NEIGHBOUR_TEMPERATURE
    neighbours = (similarity + rows[common].norm(dim=1).log()).softmax(1) @ rows[common]
    blended = F.normalize(F.normalize(rows) + F.normalize(neighbours)) * rows.norm(
        dim=1, keepdim=True
    )
    return torch.where(counts[:, None] < COMMON_COUNT // 4, blended, rows)
