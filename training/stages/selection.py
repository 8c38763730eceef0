"""Chooses the examples that a recipe trains on."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.errors import TrainingError
from ..data.examples import NOT_GROUND, Example
from ..data.scenes import without_scene
from ..data.tags import read_tags, tagged_by_captions
from ..recipe import Recipe


def select_examples(recipe: Recipe, examples: Sequence[Example]) -> list[Example]:
    """Return the examples that the recipe may use. Where none has tags, captions supply them."""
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
    return chosen
