"""Scores captions, tags and search against tagged tiles."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from ...core.captioning.captioner import Description
from ...core.layer.schema import UNFAMILIAR
from ...core.tags import CERTAIN, EVEN_CHANCE, TagSet, split_tags
from ...core.text import COLOURS
from ..calibration.calibrate import MIN_POSITIVES, is_right
from ..data.examples import Example
from ..data.tags import TagTargets
from .bootstrap import Score, mean_score

Chips = Sequence[Description]  # What a model says of the one or more chips of an image.
BINS = (0.1, 0.3, 0.5, 0.7, 0.9)  # The lower edges of the reliability table's rows.


def caption_scores(
    said: Sequence[Chips], examples: Sequence[Example], tags: TagSet
) -> dict[str, Score]:
    """Judge each image's captions together, by the tags that their words name."""
    captions = [" and ".join(chip.caption for chip in chips) for chips in said]
    named = [{tags.tags[number].name for number in tags.named(text)} for text in captions]
    shown = [{tag for chip in chips for tag in split_tags(chip.tags)} for chips in said]
    return {
        "right": mean_score([is_right(text, e, tags) for text, e in zip(captions, examples)]),
        "true_things": mean_score([len(names & {*e.tags}) for names, e in zip(named, examples)]),
        "mean_confidence": mean_score([prod(c.confidence for c in chips) for chips in said]),
        "agrees_with_tags": mean_score([names <= own for names, own in zip(named, shown)]),
        "names_colour": mean_score([not COLOURS.isdisjoint(text.split()) for text in captions]),
    }


def search_scores(
    said: Sequence[Chips], examples: Sequence[Example], tags: TagSet
) -> dict[str, Any]:
    """Score a search for each tag that enough tiles show. Doubtful tiles count neither way."""
    labels = TagTargets.of(examples, tags)
    shown, known = labels.values[:, 0].numpy() > 0, labels.known[:, 0].numpy() > 0
    chances = np.array([np.max([_chances(c, tags) for c in chips], axis=0) for chips in said])
    by_tag = {
        tag.name: _search(chances[known[:, n], n], shown[known[:, n], n])
        for n, tag in enumerate(tags.tags)
        if shown[:, n].sum() >= MIN_POSITIVES
    }
    if not by_tag:
        return {}
    return {
        "search_map": round(float(np.mean([row["ap"] for row in by_tag.values()])), 4),
        "search_f1": round(float(np.mean([row["f1"] for row in by_tag.values()])), 4),
        "reliability": _reliability(chances[known], shown[known]),
        "by_tag": by_tag,
    }


def _chances(chip: Description, tags: TagSet) -> np.ndarray:
    """Return the chances as search takes them. An unfamiliar chip matches only cloud."""
    trusted = [chip.theme != UNFAMILIAR or tag.theme == UNFAMILIAR for tag in tags.tags]
    return np.frombuffer(chip.tag_chances, np.uint8) / CERTAIN * trusted


def _search(chances: np.ndarray, shown: np.ndarray) -> dict[str, float]:
    """Return the ranking's average precision, and F1 at the default cut."""
    ranked, hits = shown[np.argsort(-chances, kind="stable")], chances >= EVEN_CHANCE
    precisions = ranked.cumsum() / np.arange(1, len(ranked) + 1)
    return {
        "tiles": int(shown.sum()),
        "ap": round(float(precisions[ranked].mean()), 3),
        "f1": round(float(2 * shown[hits].sum() / (hits.sum() + shown.sum())), 3),
    }


def _reliability(chances: np.ndarray, shown: np.ndarray) -> list[dict[str, float]]:
    """Group the chances, and compare each group's mean with how often its tags were there."""
    rows = np.digitize(chances, BINS)
    return [
        {
            "count": int(members.sum()),
            "chance": round(float(chances[members].mean()), 3),
            "shown": round(float(shown[members].mean()), 3),
        }
        for members in (rows == row for row in np.unique(rows))
    ]
