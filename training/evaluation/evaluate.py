"""Scores a model folder on a split, through the same runtime that users get."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from tqdm import trange

from ...core.captioning.captioner import Description
from ...core.errors import TrainingError
from ...core.layer.schema import UNFAMILIAR
from ...core.search.query_table import QueryTable
from ...core.tags import TagSet
from ...core.text import tokens
from ...models.folder import ModelFolder
from ...models.inference.captioner import LocalCaptioner
from ...models.inference.readers import named_scenes
from ..data.datasets import read_examples
from ..data.examples import IMAGE_PX, Example, load_pixels
from ..data.scenes import read_scenes
from ..data.tags import read_tags
from .bootstrap import Score, mean_score
from .clip_score import clip_score
from .conditions import as_chips
from .overlap import diversity, overlap_scores
from .semantic import semantic_scores
from .tag_scores import Chips, caption_scores, search_scores


def evaluate(  # noqa: PLR0913
    model_name: str,
    data: Path,
    split: str,
    *,
    condition: str | None = None,
    clip_s: bool = False,
    runtime: str | None = None,
    device: str = "auto",
    download: bool = False,
    skip: Collection[str] = (),
    notice: Callable[[str], None] = lambda _: None,
) -> Iterator[dict[str, Any]]:
    """Yield the scores of each data set under `data`: by its tags, or else by its captions."""
    model, everything = ModelFolder.find(model_name), read_examples(data)
    datasets, captioner = by_dataset(everything, split), LocalCaptioner(model, runtime, device)
    for dataset, examples in datasets.items():
        said = describe(model, captioner, examples, condition)
        firsts = [chips[0] for chips in said]
        captions, references = [chip.caption for chip in firsts], [e.captions for e in examples]
        scores: dict[str, Any] = {"flagged": mean_score([*map(_flagged_share, said)])}
        if all(example.tags for example in examples):
            tags = TagSet(model.spec.tags) or read_tags()
            scores |= caption_scores(said, examples, tags)
            scores |= search_scores(said, examples, tags) if model.spec.tags else {}
        elif all(references):
            scores |= overlap_scores(captions, references)
            scores |= semantic_scores([captions], references, download=download, skip=skip)[0]
            scores |= _recall(firsts, examples, model.query_table())
            scores |= _scene_scores(firsts, examples)
        if all(references):
            scores |= diversity(captions, training_captions(everything))
        if clip_s:
            with TemporaryDirectory() as cache:
                scores["CLIP-S (SigLIP 2)"] = clip_score(captions, examples, Path(cache))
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
    model: ModelFolder,
    captioner: LocalCaptioner,
    examples: Sequence[Example],
    condition: str | None = None,
) -> list[Chips]:
    """Describe one data set's examples, in that set's style if the model has it."""
    dataset, split = examples[0].dataset, examples[0].split
    captioner.style = dataset if dataset in model.spec.styles else model.spec.default_style
    said: list[Chips] = []
    for start in trange(0, len(examples), 64, desc=f"{dataset} {split}", mininterval=2):
        chips = as_chips(load_pixels(examples[start : start + 64], IMAGE_PX), condition)
        descriptions, each = captioner.describe(np.concatenate(chips)), chips.shape[1]
        said += [descriptions[at : at + each] for at in range(0, len(descriptions), each)]
    return said


def training_captions(examples: Sequence[Example]) -> list[str]:
    """List the captions of `train`. A caption that is not among them counts as novel."""
    return [text for example in examples if example.split == "train" for text in example.captions]


def flatten(scores: Mapping[str, Any]) -> dict[str, Any]:
    """Lay scores out for JSON: each value by its name, then all the `intervals`."""
    values = {
        name: score.value if isinstance(score, Score) else score for name, score in scores.items()
    }
    intervals = {
        name: [score.low, score.high] for name, score in scores.items() if isinstance(score, Score)
    }
    return {**values, "intervals": intervals}


def _flagged_share(chips: Chips) -> float:
    return sum(chip.theme == UNFAMILIAR for chip in chips) / len(chips)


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
        if (meaning := table.meaning(tokens(caption))) is None:
            return len(images)
        scores = images @ meaning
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
