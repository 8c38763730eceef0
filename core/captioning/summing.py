"""Sums what the model says of a feature's chips into one answer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ..layer.record import Record
from ..layer.schema import CAPTIONED, FAILED, UNFAMILIAR
from ..search.blocks import byte_rows
from ..search.query_table import to_int8
from ..tags import CERTAIN, EVEN_CHANCE, TagSet, pack_chances, split_tags

MAX_CHANCE = 1 - 0.5 / CERTAIN  # The least that is stored as certain.
MIN_FAMILIAR_SHARE = 1 / 3
ALL_SEEN = 0.98  # Counting pixels may miss the rest of a footprint.


def sum_chips(chips: Sequence[Record], tag_set: TagSet) -> Record:
    """Return one record for a feature's chips, each weighted by its `seen_share`."""
    if failed := [chip for chip in chips if chip.status == FAILED]:
        return replace(failed[0], seen_share=None)
    seen_share = 1.0 if _share(chips) >= ALL_SEEN else round(_share(chips), 2)
    if not (seen := [chip for chip in chips if chip.status == CAPTIONED]):
        return chips[0]
    said = seen[0] if len(seen) == 1 else _summed(_trusted(seen), tag_set)
    return replace(said, seen_share=max(seen_share, 0.01))


def pooled_chances(chances: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each tag's chance in the whole, from its (chips, tags) chances in the parts.

    It is the mean of their odds. One sure chip counts for much, and many unsure ones for no more
    than one, whereas the highest chance, or that of any chip showing it, rises with their number.
    """
    chances = chances.clip(max=MAX_CHANCE)
    odds = np.average(chances / (1 - chances), axis=0, weights=weights)
    return np.asarray(odds / (1 + odds))


def _trusted(chips: Sequence[Record]) -> list[Record]:
    """Leave out the unfamiliar chips, unless they are nearly all of the feature."""
    familiar = [chip for chip in chips if chip.theme != UNFAMILIAR]
    if _share(familiar) >= MIN_FAMILIAR_SHARE * _share(chips):
        return familiar
    return [chip for chip in chips if chip.theme == UNFAMILIAR]


def _summed(chips: Sequence[Record], tag_set: TagSet) -> Record:
    """Take the caption and the main tag from the most typical chip of the commonest theme."""
    weights = np.array([chip.seen_share for chip in chips], dtype=float)
    weights /= weights.sum()
    embeddings = np.array([np.frombuffer(chip.embedding or b"", np.int8) for chip in chips], float)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True).clip(1)
    themes = dict.fromkeys(chip.theme for chip in chips)
    theme = max(themes, key=lambda theme: _share(chip for chip in chips if chip.theme == theme))
    of_theme = weights * [chip.theme == theme for chip in chips]
    is_eligible = of_theme >= of_theme.max() / 2  # A sliver does not speak for the whole.
    likeness = np.where(is_eligible, embeddings @ (of_theme @ embeddings), -np.inf)
    typical = chips[int(likeness.argmax())]
    whole = replace(
        typical,
        confidence=round(float((typical.confidence or 0) * of_theme.sum()), 3),
        embedding=to_int8((weights @ embeddings)[None])[0].tobytes(),
    )
    if not tag_set:
        return whole
    packed = byte_rows([chip.tag_chances for chip in chips], len(tag_set))
    chances = pooled_chances(packed / CERTAIN, weights)
    likely = np.argsort(-chances, kind="stable")[: np.count_nonzero(chances >= EVEN_CHANCE)]
    names = [*split_tags(typical.tags)[:1], *(tag_set.tags[number].name for number in likely)]
    tags = ",".join(dict.fromkeys(names)) if typical.tags else None
    return replace(whole, tags=tags, model_tags=tags, tag_chances=pack_chances(chances).tobytes())


def _share(chips: Iterable[Record]) -> float:
    return sum(chip.seen_share or 0 for chip in chips)
