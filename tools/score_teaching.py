"""Teaches a model a kind of scene that it never saw: `score_teaching.py DATA GLOVE WORK [RECIPE]`.

The recipe's `leave_out` names the kind. Fifty of its training images teach it, with one caption
each, and its images in RSICD's `val` and `test` show what was learnt.
"""

from __future__ import annotations

import json
import random
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tilescribe.core.search.query_table import QueryTable
from tilescribe.core.text import tokens
from tilescribe.models.folder import QUERY_FILE, ModelFolder
from tilescribe.models.inference.runtime_torch import load_network
from tilescribe.models.inference.weights import load_weights
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import Example
from tilescribe.training.data.scenes import read_scenes
from tilescribe.training.data.word_vectors import WordVectors
from tilescribe.training.evaluation.evaluate import by_dataset
from tilescribe.training.evaluation.overlap import cider_by_image
from tilescribe.training.recipe import Recipe
from tilescribe.training.stages.trainer import Trainer
from tilescribe.training.teaching.teach import teach
from tilescribe.training.train import train_into, trainer_class

TILES = 50
OLD_SPLITS = (("rsicd", "tune"), ("ucm", "tune"), ("rsicd", "val"), ("ucm", "test"))


def score(
    model: ModelFolder, trainer: Trainer, words: set[str], new: Sequence[Example]
) -> dict[str, Any]:
    """Compute CIDEr on the old splits, and how well captions and search find the new images."""
    network, spec, scores = load_network(model, load_weights(model)), model.spec, {}
    for dataset, split in OLD_SPLITS:
        examples = by_dataset(trainer.examples, split)[dataset]
        captions = trainer.frozen.views(examples).captions(network, spec, dataset)
        scores[f"CIDEr, {dataset} {split}"] = cider_by_image(
            captions, [e.captions for e in examples]
        ).mean()
    views = trainer.frozen.views([*new, *trainer.split("test")])
    named = [
        bool(words & set(caption.split())) for caption in views.captions(network, spec, "mixed")
    ]
    scores["named in new images"] = np.mean(named[: len(new)])
    scores["named in old images"] = np.mean(named[len(new) :])
    query = QueryTable.load(model.file(QUERY_FILE)).vector(min(words))
    similarity = network.heads(views.take(slice(None)).pooled).embeddings.detach().numpy() @ query
    scores["search: new among the best"] = np.mean(np.argsort(-similarity)[: len(new)] < len(new))
    return {name: round(float(value), 3) for name, value in scores.items()}


def main(data: str, glove: str, work: str, recipe: str = "leave-out") -> None:
    """Print the scores before and after, as JSON."""
    examples, chosen, (scenes, kinds) = (
        read_examples(Path(data)),
        Recipe.find(recipe),
        read_scenes(),
    )
    kind = [scene.name for scene in scenes].index(chosen.leave_out)
    words = set(scenes[kind].words)
    of_kind = [
        example
        for example in examples
        if example.dataset == "rsicd" and kinds.get(example.label) == kind
    ]
    named = [
        replace(example, captions=(texts[0],))
        for example in of_kind
        if example.split == "train"
        and (texts := [text for text in example.captions if words & set(tokens(text))])
    ]
    new = [example for example in of_kind if example.split in ("val", "test")]

    trainer = trainer_class(chosen)(chosen, examples, WordVectors.find(glove), Path(work), "cpu")
    (folder := Path(work, "base")).mkdir(parents=True, exist_ok=True)
    base = train_into(trainer, folder)
    print(json.dumps({"new images": len(new), "before": score(base, trainer, words, new)}))
    start, lesson = time.perf_counter(), random.Random(0).sample(named, TILES)
    taught = teach(replace(Recipe.find("finetune"), base=str(folder)), lesson, Path(work, "taught"))
    seconds = round(time.perf_counter() - start)
    print(json.dumps({"seconds": seconds, "after": score(taught, trainer, words, new)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
