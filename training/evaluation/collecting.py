"""Scores collections: a simulated analyst marks the best tile by its label, time after time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from ...api.context import current_backend
from ...core.errors import TrainingError
from ...core.jobs.collect import read_prior
from ...core.layer.tile_layer import TileLayer
from ...core.search.learning import Estimate, Examples, Learner, Prior
from ...core.tags import Tag
from ...core.text import tokens
from ..calibration.calibrate import MIN_POSITIVES
from ..data.datasets import read_examples
from ..data.examples import Example
from .bootstrap import Score, draws
from .mosaic import caption_mosaic

LOOKS = 40
WEAK_PRECISION = 0.5  # A ranking is weak if its average precision is lower.


class Start(NamedTuple):
    """One way to begin a collection."""

    prior: Prior
    scores: np.ndarray  # The ranking that a search alone would give.
    examples: Sequence[int] = ()


class Trial(NamedTuple):
    """What came of `LOOKS` tiles, for one tag."""

    is_weak: bool
    found_alone: int
    found: int
    left: int
    estimate: Estimate


def evaluate_collecting(model: str, data: Path, split: str) -> Iterator[dict[str, Any]]:
    """Caption all the tagged tiles of a split as one raster, and collect each tag in it."""
    examples = [each for each in read_examples(data) if each.split == split and each.tags]
    if not examples:
        raise TrainingError(f"{data} has no tagged tiles in a split {split}. Choose other data.")
    with TemporaryDirectory() as folder:
        for scores in collection_scores(*caption_mosaic(examples, model, Path(folder))):
            yield {"split": split, "images": len(examples), **scores}


def collection_scores(layer: TileLayer, examples: Sequence[Example]) -> Iterator[dict[str, Any]]:
    """Yield the scores of each way to start. `examples` has the labels of each of the tiles.

    A tile whose label is doubtful is passed over, and counts neither way.
    """
    trials = defaultdict(list)
    for tag in layer.tag_set.tags:
        shows = np.array([tag.name in example.tags for example in examples])
        known = np.array([tag.name not in example.maybe for example in examples])
        if shows.sum() >= MIN_POSITIVES:
            for name, start in _starts(layer, tag, shows).items():
                trials[name].append(run_trial(layer.index.embeddings[:], start, shows, known))
    if not trials:
        raise TrainingError(
            f"No tag of the model is in {MIN_POSITIVES} tiles. Give a model and data with tags."
        )
    for name, own in trials.items():
        weak = [trial for trial in own if trial.is_weak]
        yield {"start": name, "weak": _finds(weak), "all": _finds(own), "left": _estimates(own)}


def run_trial(embeddings: np.ndarray, start: Start, shows: np.ndarray, known: np.ndarray) -> Trial:
    """Look at `LOOKS` of the `known` tiles, with learning and without."""
    marked, unmarked = [*start.examples], np.setdiff1d(np.flatnonzero(known), start.examples)
    alone = shows[unmarked[np.argsort(-start.scores[unmarked], kind="stable")]]
    precisions = alone.cumsum() / np.arange(1, len(alone) + 1)

    def learn() -> Learner:
        positions = np.array(marked, dtype=int)
        marks = Examples(positions, np.empty((0, embeddings.shape[1])), shows[positions])
        return Learner(embeddings, start.prior, marks)

    for _ in range(min(LOOKS, len(unmarked))):
        marked.append(unmarked[learn().chances[unmarked].argmax()])
        unmarked = unmarked[unmarked != marked[-1]]
    return Trial(
        is_weak=precisions[alone].mean() < WEAK_PRECISION,
        found_alone=int(alone[:LOOKS].sum()),
        found=int(shows[marked[len(start.examples) :]].sum()),
        left=int(shows[unmarked].sum()),
        estimate=learn().count(unmarked),
    )


def _starts(layer: TileLayer, tag: Tag, shows: np.ndarray) -> dict[str, Start]:
    """Start from the tag, or as for a thing that is no tag: from its meaning, or from one tile."""
    words, first, embeddings = tag.synonyms[0], int(shows.argmax()), layer.index.embeddings
    backend = current_backend()
    by_tag = read_prior(backend, layer, words)
    starts = {"tag": Start(by_tag, by_tag.log_odds)}
    if (cosines := layer.index.cosines(tokens(words))) is not None:
        starts["meaning"] = Start(Prior.of_ranking(cosines), cosines)
    likeness = embeddings @ embeddings[first]
    return starts | {"example": Start(read_prior(backend, layer, ""), likeness, [first])}


def _finds(trials: Sequence[Trial]) -> dict[str, Any]:
    """Give the mean finds, and their gain with its interval from resampling the tags."""
    if not trials:
        return {"tags": 0}
    alone, found = np.array([(trial.found_alone, trial.found) for trial in trials]).T
    resamples = draws(len(trials))
    gains = (resamples @ found) / (resamples @ alone).clip(1) - 1
    gain, *interval = Score.of(found.sum() / max(1, alone.sum()) - 1, gains)
    means = {"found_alone": round(alone.mean(), 2), "found": round(found.mean(), 2)}
    return {"tags": len(trials), **means, "gain": gain, "interval": interval}


def _estimates(trials: Sequence[Trial]) -> dict[str, float]:
    """Compare the estimates with the tiles that were truly left. Ratios add one to both."""
    left, tiles, low, high = np.array([(trial.left, *trial.estimate) for trial in trials]).T
    log_ratios = np.log((tiles + 1) / (left + 1))
    scores = {
        "median_ratio": np.exp(np.median(log_ratios)),
        "median_factor": np.exp(np.median(abs(log_ratios))),
        "coverage": ((low <= left) & (left <= high)).mean(),
    }
    return {name: round(float(score), 2) for name, score in scores.items()}
