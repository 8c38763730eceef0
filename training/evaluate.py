"""Scores a model folder on a split, through the same runtime that users get."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from tqdm import trange

from ..core.captioner import Description
from ..core.errors import TrainingError
from ..core.query_table import QueryTable
from ..core.text import words
from ..models.captioner import LocalCaptioner
from ..models.confidence import named_scenes
from ..models.folder import QUERY_FILE, ModelFolder
from .corpus import IMAGE_PX
from .datasets import Example, load_pixels, read_examples, read_scenes


def evaluate(
    model: ModelFolder, captioner: LocalCaptioner, data: Path, split: str
) -> Iterator[dict[str, Any]]:
    """The scores of each data set under `data`, each captioned in its own style."""
    everything = read_examples(data)
    chosen = [example for example in everything if example.split == split]
    if not chosen:
        splits = ", ".join(sorted({example.split for example in everything}))
        raise TrainingError(f"{data} has no split {split}. Choose from {splits}.")
    table = QueryTable.load(model.file(QUERY_FILE))
    for dataset in sorted({example.dataset for example in chosen}):
        examples = [example for example in chosen if example.dataset == dataset]
        captioner.style = dataset if dataset in model.spec.styles else model.spec.default_style
        said: list[Description] = []
        for start in trange(0, len(examples), 64, desc=f"{dataset} {split}", mininterval=2):
            said += captioner.describe(load_pixels(examples[start : start + 64], IMAGE_PX))
        scores = {
            **caption_scores([one.caption for one in said], [e.captions for e in examples]),
            **_recall(said, examples, table),
            **_scene_scores(said, examples, model),
        }
        rounded = {name: round(float(score), 4) for name, score in scores.items()}
        yield {"dataset": dataset, "split": split, "images": len(examples), **rounded}


def caption_scores(
    captions: Sequence[str], references: Sequence[Sequence[str]]
) -> dict[str, float]:
    """BLEU, ROUGE-L and CIDEr. CIDEr weighs words by the set, so pass a whole split at once."""
    ours = {i: [_plain(caption)] for i, caption in enumerate(captions)}
    theirs = {i: [_plain(text) for text in texts] for i, texts in enumerate(references)}
    with redirect_stdout(io.StringIO()):
        bleu, _ = Bleu(4).compute_score(theirs, ours)
    return {
        **{f"BLEU-{n}": score for n, score in enumerate(bleu, 1)},
        "ROUGE-L": Rouge().compute_score(theirs, ours)[0],
        "CIDEr": Cider().compute_score(theirs, ours)[0],
    }


def _plain(text: str) -> str:
    """Lower case without punctuation. The references' spelling is left as it is."""
    return " ".join(re.findall(r"[a-z0-9]+(?:-[a-z0-9]+)*|'s", text.lower()))


def _recall(
    said: Sequence[Description], examples: Sequence[Example], table: QueryTable
) -> dict[str, float]:
    """How often a reference caption, as a query by meaning, ranks its own image near the top."""
    images = np.array([np.frombuffer(one.embedding, np.int8) for one in said], dtype=np.float32)
    images /= np.linalg.norm(images, axis=1, keepdims=True)
    ranks = []
    for own, example in enumerate(examples):
        for caption in example.captions:
            rows = [row for row in map(table.vector, words(caption)) if row is not None]
            scores = images @ sum(rows, np.zeros(images.shape[1], dtype=np.float32))
            ranks.append((scores >= scores[own]).sum())
    return {f"recall@{k}": float(np.mean(np.array(ranks) <= k)) for k in (1, 5, 10)}


def _scene_scores(
    said: Sequence[Description], examples: Sequence[Example], model: ModelFolder
) -> dict[str, float]:
    """How often the caption names the image's kind of scene, and the confidence that it does."""
    _, kinds = read_scenes()
    known = [(one, kinds[e.label]) for one, e in zip(said, examples) if e.label in kinds]
    if not known:
        return {}
    named = named_scenes([one.caption.split() for one, _ in known], model.spec.scenes)
    return {
        "names_scene": named[np.arange(len(known)), [kind for _, kind in known]].mean(),
        "mean_confidence": float(np.mean([one.confidence for one, _ in known])),
    }
