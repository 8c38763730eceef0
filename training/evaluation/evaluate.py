"""Scores a model folder on a split, through the same runtime that users get."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import trange

from ...core.captioning.captioner import Description
from ...core.errors import TrainingError
from ...core.search.query_table import QueryTable
from ...core.text import words
from ...models.folder import QUERY_FILE, ModelFolder
from ...models.inference.captioner import LocalCaptioner
from ...models.inference.confidence import named_scenes
from ..data.datasets import read_examples
from ..data.examples import IMAGE_PX, Example, load_pixels
from ..data.scenes import read_scenes
from .bootstrap import Score, mean_score
from .overlap import diversity, overlap_scores
from .semantic import semantic_scores


def evaluate(
    model_name: str,
    data: Path,
    split: str,
    *,
    runtime: str | None = None,
    device: str = "auto",
    download: bool = False,
    skip: Collection[str] = (),
    notice: Callable[[str], None] = lambda _: None,
) -> Iterator[dict[str, Any]]:
    """Yield the scores of each data set under `data`, captioned in its own style."""
    model = ModelFolder.find(model_name)
    captioner = LocalCaptioner(model, runtime, device)
    everything, table = read_examples(data), QueryTable.load(model.file(QUERY_FILE))
    for dataset, examples in by_dataset(everything, split).items():
        descriptions = describe(model, captioner, examples)
        captions, references = (
            [description.caption for description in descriptions],
            [e.captions for e in examples],
        )
        scores = {
            **overlap_scores(captions, references),
            **semantic_scores([captions], references, download=download, skip=skip)[0],
            **diversity(captions, training_captions(everything)),
            **_recall(descriptions, examples, table),
            **_scene_scores(descriptions, examples),
        }
        yield {"dataset": dataset, "split": split, "images": len(examples), **flatten(scores)}
    notice(f"Captioned with {captioner.device}.")


def by_dataset(examples: Sequence[Example], split: str) -> dict[str, list[Example]]:
    """Group the examples of one split by data set."""
    chosen = [example for example in examples if example.split == split]
    if not chosen:
        splits = ", ".join(sorted({example.split for example in examples}))
        raise TrainingError(f"The data has no split {split}. Choose from {splits}.")
    names = sorted({example.dataset for example in chosen})
    return {name: [example for example in chosen if example.dataset == name] for name in names}


def describe(
    model: ModelFolder, captioner: LocalCaptioner, examples: Sequence[Example]
) -> list[Description]:
    """Describe one data set's examples, in that set's style if the model has it."""
    dataset, split = examples[0].dataset, examples[0].split
    captioner.style = dataset if dataset in model.spec.styles else model.spec.default_style
    descriptions: list[Description] = []
    for start in trange(0, len(examples), 64, desc=f"{dataset} {split}", mininterval=2):
        descriptions += captioner.describe(load_pixels(examples[start : start + 64], IMAGE_PX))
    return descriptions


def training_captions(examples: Sequence[Example]) -> list[str]:
    """List the captions of `train`. A caption that is not among them counts as novel."""
    return [text for example in examples if example.split == "train" for text in example.captions]


def flatten(scores: Mapping[str, Score | float | str]) -> dict[str, Any]:
    """Lay scores out for JSON: each value by its name, then all the `intervals`."""
    values = {
        name: score.value if isinstance(score, Score) else score for name, score in scores.items()
    }
    intervals = {
        name: [score.low, score.high] for name, score in scores.items() if isinstance(score, Score)
    }
    return {**values, "intervals": intervals}


def _recall(
    descriptions: Sequence[Description], examples: Sequence[Example], table: QueryTable
) -> dict[str, Score]:
    """Compute recall at 1, 5 and 10 of each image, with its reference captions as queries."""
    images = np.array(
        [np.frombuffer(description.embedding, np.int8) for description in descriptions],
        dtype=np.float32,
    )
    images /= np.linalg.norm(images, axis=1, keepdims=True)

    def rank(own: int, caption: str) -> int:
        rows = [row for row in map(table.vector, words(caption)) if row is not None]
        scores = images @ sum(rows, np.zeros(images.shape[1], dtype=np.float32))
        return (scores >= scores[own]).sum()

    ranks = [
        np.array([rank(own, text) for text in example.captions])
        for own, example in enumerate(examples)
    ]
    return {f"recall@{k}": mean_score([(own <= k).mean() for own in ranks]) for k in (1, 5, 10)}


def _scene_scores(
    descriptions: Sequence[Description], examples: Sequence[Example]
) -> dict[str, Score]:
    """Compute how often a caption names the image's kind of scene, and the mean confidence."""
    scenes, kinds = read_scenes()
    known = [
        (description, kinds[e.label])
        for description, e in zip(descriptions, examples)
        if e.label in kinds
    ]
    if not known:
        return {}
    named = named_scenes([description.caption.split() for description, _ in known], scenes)
    return {
        "names_scene": mean_score(named[np.arange(len(known)), [kind for _, kind in known]]),
        "mean_confidence": mean_score([description.confidence for description, _ in known]),
    }
