"""Chooses the examples that a recipe trains on."""

from __future__ import annotations

from collections.abc import Sequence

from ...core.errors import TrainingError
from ..close_ups import close_ups
from ..data.examples import Example
from ..data.scenes import without_scene
from ..recipe import Recipe


def select_examples(recipe: Recipe, examples: Sequence[Example]) -> list[Example]:
    """Return the examples that the recipe may use, with their close-ups if it asks for them."""
    chosen = [example for example in examples if recipe.dataset in ("", example.dataset)]
    if not chosen:
        raise TrainingError(f"The data holds no {recipe.dataset}. Give its folder, or the parent.")
    if recipe.close_ups:
        chosen += close_ups(chosen)
    return without_scene(chosen, recipe.leave_out) if recipe.leave_out else chosen
