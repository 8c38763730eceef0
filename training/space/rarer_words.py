"""Gives rarer words a row in a query table, from their GloVe neighbours that have one."""

from __future__ import annotations

import numpy as np

from ...core.search.query_table import QueryTable
from ...core.text import STOP_WORDS, singular
from ..data.word_vectors import WordVectors

MOST_WORDS = 26_000  # Of GloVe's commonest, to keep the ZIP within its limit.
TEMPERATURE, RIDGE = 0.04, 1.0
LEVELS = 5  # These rows are estimates, so they are rounded more coarsely than the others.


def with_rarer_words(table: QueryTable, glove: WordVectors) -> QueryTable:
    """Add to the neighbours' mean row what a linear map from GloVe predicts."""
    known = [word for word in table.words if word in glove.index]
    rarer = [
        word
        for word in glove.words[:MOST_WORDS]
        if table.vector(word) is None and len(word) > 1 and word not in STOP_WORDS
        if singular(word) == word or singular(word) not in glove.index
    ]
    centred = _unit(glove.vectors - glove.vectors.mean(0))
    inputs, wanted = (centred[[glove.index[word] for word in words]] for words in (known, rarer))
    rows = np.array([table.vector(word) for word in known])
    weight, mean = np.median(np.linalg.norm(rows, axis=1)), _unit(rows).mean(0)
    targets = _unit(rows) - mean
    nearness = np.exp((wanted @ inputs.T - 1) / TEMPERATURE)
    by_neighbours = nearness @ targets / nearness.sum(1, keepdims=True)
    gram = inputs.T @ inputs + RIDGE * np.eye(inputs.shape[1])
    added = weight * _unit(
        by_neighbours + wanted @ np.linalg.solve(gram, inputs.T @ targets) + mean
    )
    scales = (abs(added).max(1, keepdims=True) / LEVELS).astype(np.float32)
    return table.extended(rarer, (added / scales).round().astype(np.int8), scales)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)
