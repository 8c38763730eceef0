"""Orders tiles by their conditions, and keeps the matches apart from the merely close."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..search.conditions import Condition, Shows
from ..search.likeness import LooksLike
from ..search.things import Says
from .hits import Expected, Hits

CLOSEST = 30  # How many tiles are offered beside the matches.
MANY = 50_000


def rank(hits: Hits, cut: float, top: int | None) -> Hits:
    """Score `hits` by their conditions. Keep the matches, or else the `top` best."""
    top = top or (None if cut else len(hits))  # A cut of 0 asks for every tile.
    evidence, closeness, allowed = _score(hits)
    matched = allowed & (evidence >= cut) & (evidence > 0)
    scores = np.where(matched, evidence, closeness)
    hits, kept = replace(hits, scores=scores, matched=matched), _best(scores, matched, top)
    if top and len(kept) < top:
        kept = np.concatenate([kept, _best(scores, allowed & ~matched, top - len(kept))])
    found = _clipped(hits.take(kept))
    if all(map(_is_calibrated, hits.conditions)):
        right = float(evidence[kept].sum())
        found = replace(found, expected=Expected(right, max(0, float(evidence.sum()) - right)))
    leaves = (leaf for condition in hits.conditions for leaf in condition.leaves())
    by_meaning = any(isinstance(leaf, (Says, LooksLike)) for leaf in leaves)
    if top or (found and not by_meaning):
        return found
    closest = _best(scores, allowed & ~matched & (closeness > 0), CLOSEST)
    if not (len(closest) and np.ptp(closeness[allowed])):  # Nonsense ranks all tiles alike.
        return found
    return replace(found, with_closest=_clipped(hits.take(np.concatenate([kept, closest]))))


def _clipped(hits: Hits) -> Hits:
    return hits if hits.scores is None else replace(hits, scores=hits.scores.clip(0, 1))


def _score(hits: Hits) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return `Scores` in the order of `hits`. A rejected or failed tile has none."""
    evidence, closeness = np.zeros((2, len(hits)), dtype=np.float32)
    allowed = np.zeros(len(hits), dtype=bool)
    for number, (layer, condition) in enumerate(zip(hits.layers, hits.conditions)):
        own = slice(*np.searchsorted(hits.layer_numbers, [number, number + 1]))
        scores, positions = condition.score(layer.index), hits.positions[own]
        has_caption = layer.index.has_caption[positions]
        np.multiply(scores.evidence[positions], has_caption, out=evidence[own])
        closeness[own], allowed[own] = (
            scores.closeness[positions],
            scores.allowed[positions] & has_caption,
        )
    return evidence, closeness, allowed


def _best(scores: np.ndarray, candidates: np.ndarray, count: int | None) -> np.ndarray:
    """Return the places of the `count` highest flagged scores, or of all, highest first."""
    if count and count < np.count_nonzero(candidates):  # Sorting millions for a few would be slow.
        own = scores[candidates]
        own.partition(-count)
        better, tied = candidates & (scores > own[-count]), candidates & (scores == own[-count])
        places = np.concatenate([np.flatnonzero(better), np.flatnonzero(tied)[:count]])
    else:
        places = np.flatnonzero(candidates)
    keys = -scores[places]
    if len(places) > MANY:  # Numpy sorts 16 bits by radix, and a score is shown to four places.
        keys = (keys * 10_000).round().astype(np.int16)
    return places[np.argsort(keys, kind="stable")][:count]


def _is_calibrated(condition: Condition) -> bool:
    return all(isinstance(leaf, Shows) and leaf.calibrated for leaf in condition.leaves())
