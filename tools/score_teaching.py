"""Shows how few reviews teach a new tag: `score_teaching.py DATA WORD COUNT...`.

WORD is a class of RSICD that is no tag, such as "church". COUNT of its `train` images are
captioned with that word, beside unreviewed images of any class. RSICD's `val` shows the result.
"""

from __future__ import annotations

import json
import random
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tilescribe.core.tags import split_tags
from tilescribe.models.folder import ModelFolder
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.training.data.caption_files import UNREVIEWED
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import IMAGE_PX, Example, load_pixels
from tilescribe.training.recipe import Recipe
from tilescribe.training.teaching.teach import teach

UNREVIEWED_IMAGES, OTHERS_STEP = 200, 4


def score(model: ModelFolder, word: str, examples: Sequence[Example]) -> dict[str, str]:
    """Count the images of the class, and the others, whose tags and captions hold the word."""
    said = LocalCaptioner(model).describe(load_pixels(examples, IMAGE_PX))
    shown = np.array([example.label == word for example in examples])
    found = {
        "tagged": np.array([word in split_tags(one.tags) for one in said]),
        "named": np.array([word in one.caption.split() for one in said]),
    }
    return {
        f"{how}, {which}": f"{flags[members].sum()} of {members.sum()}"
        for how, flags in found.items()
        for which, members in ((word, shown), ("others", ~shown))
    }


def main(data: str, word: str, *counts: str) -> None:
    """Print a line of JSON for each number of reviews, starting with none."""
    examples, recipe = read_examples(Path(data, "rsicd")), Recipe.find("finetune")
    train = [example for example in examples if example.split == "train"]
    random.Random(0).shuffle(train)
    reviewed = [replace(e, captions=(f"a {word}",)) for e in train if e.label == word]
    unreviewed = [replace(e, split=UNREVIEWED) for e in train[-UNREVIEWED_IMAGES:]]
    val = [e for e in examples if e.split == "val" and e.label]  # Numbered files have no class.
    val = [e for number, e in enumerate(val) if e.label == word or number % OTHERS_STEP == 0]
    print(json.dumps({"reviews": 0, **score(ModelFolder.find(recipe.base), word, val)}))
    for count in map(int, counts):
        with TemporaryDirectory() as folder:
            model = teach(recipe, [*reviewed[:count], *unreviewed], Path(folder))
            print(json.dumps({"reviews": count, **score(model, word, val)}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
