"""Chooses the examples that a recipe trains on."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import replace

from ...core.errors import TrainingError
from ..data.examples import NOT_GROUND, Example
from ..data.grammar import with_roof_tag_whole
from ..data.scenes import without_scene
from ..data.tags import read_tags, tagged_by_captions
from ..recipe import Recipe


def select_examples(recipe: Recipe, examples: Sequence[Example]) -> list[Example]:
    """Return the examples that the recipe can learn from. If none has tags, captions give them."""
    chosen = [
        example
        for example in examples
        if recipe.dataset in ("", example.dataset) and example.dataset != NOT_GROUND
    ]
    if not chosen:
        raise TrainingError(f"The data holds no {recipe.dataset}. Give its folder, or the parent.")
    chosen = without_scene(chosen, recipe.leave_out) if recipe.leave_out else chosen
    if not recipe.architecture.tags:
        return [example for example in chosen if example.captions]
    if not any(example.tags for example in chosen):
        chosen += tagged_by_captions(chosen, read_tags())
    if not any(example.tags for example in chosen if example.split == "train"):
        raise TrainingError(
            "No training image has tags, or a caption that names one. "
            'Add some, or set architecture.tags to false and default_style to "mixed".'
        )
    chosen = [
        replace(e, captions=tuple(map(with_roof_tag_whole, e.captions))) if e.tags else e
        for e in chosen
    ]
    training = [example for example in chosen if example.split == "train"]
    seen = {training[image].key for image in teacher_sample(training, recipe.teacher_images)}
    return [e for e in chosen if e.split != "train" or e.captions or e.tags or e.key in seen]


def teacher_sample(examples: Sequence[Example], count: int) -> list[int]:
    """Return the numbers of `count` examples at random, or of all for 0.

    Those with captions and no tags come last: they are a benchmark's, and unlike users' tiles.
    """
    ranks = [(bool(e.captions and not e.tags), zlib.crc32(e.key.encode())) for e in examples]
    return sorted(sorted(range(len(ranks)), key=ranks.__getitem__)[: count or None])
