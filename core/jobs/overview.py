"""Say what some tiles hold, so that the analyst need not guess a query."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..layer.hits import Hits
from ..layer.tagging import THEME_OF_WORD
from ..layer.tile_layer import TileLayer
from ..search.captions import phrase_pattern
from ..search.index import CUT


@dataclass(frozen=True)
class Overview:
    """What some tiles hold. As text, it lists the things with their counts."""

    counts: dict[str, int]  # The tiles of each thing, commonest first. Each key is a query for it.
    unusual: Hits  # The same tiles, starting with those that are least like the rest.

    def __str__(self) -> str:
        return ", ".join(f"{thing} {count:,}" for thing, count in self.counts.items())


def overview(hits: Hits) -> Overview:
    """Count the tags among `hits`, or for a model with none the things that its captions name."""
    counts: Counter[str] = Counter()
    rarity = np.zeros(len(hits), dtype=np.float32)
    for number, layer in enumerate(hits.layers):
        own = hits.layer_numbers == number
        counts += _count_things(layer, hits.positions[own])
        index = layer.index
        known = index.has_caption & ~index.chances.untrusted  # Cloud is rare, but no find.
        rarity[own] = np.where(known, index.embeddings.rarity, -1)[hits.positions[own]]
    return Overview(dict(counts.most_common()), hits.take(np.argsort(-rarity, kind="stable")))


def _count_things(layer: TileLayer, positions: np.ndarray) -> Counter[str]:
    index = layer.index
    if layer.tag_set:
        flags = (
            (name.replace("_", " "), index.chances.of_all([number]) >= CUT)
            for name, number in layer.tag_set.numbers.items()
        )
    else:
        flags = ((f'"{word}"', index.holding([phrase_pattern(word)])) for word in THEME_OF_WORD)
    return Counter({thing: int(shown[positions].sum()) for thing, shown in flags})
