"""Reading and validating recipes."""

from dataclasses import replace

import pytest
from tilescribe.core.errors import TrainingError
from tilescribe.training.recipe import RECIPES, Recipe


@pytest.mark.parametrize("path", sorted(RECIPES.glob("*.toml")), ids=lambda path: path.stem)
def test_each_recipe_trains_something(path):
    recipe = Recipe.find(path.stem)
    assert recipe.lesson.runs if recipe.base else recipe.decoder.runs and recipe.heads.runs


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("veiws = 3", "unknown field `veiws`.*Correct it: .*recipe.py explains each key"),
        ("decoder.stpes = 3", "unknown field `stpes` - at `..decoder`"),
        ('views = "3"', "Expected `int`, got `str` - at `..views`"),
        ("views = true", "Expected `int`, got `bool`"),
        ("heads = 3", "Expected `object`, got `int` - at `..heads`"),
        ("heads.dropout = -0.1", "Expected `float` >= 0.0 - at `..heads.dropout`"),
        ('architecture.early_layers = ["4"]', "at `..architecture.early_layers"),
        ("views", "TOML"),
        ("views = 0", "Expected `int` >= 1 - at `..views`"),
        ('extends = "papr"', "extends papr. Choose from"),
        ("scst.steps = 5", "Set softmax"),
        ("risk.steps = 5\narchitecture.softmax = true", "Drop softmax"),
        ("distil.tag_weight = 1", "tag_weight needs tags"),
    ],
)
def test_a_bad_recipe_is_explained(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(TrainingError, match=cause):
        Recipe.find(tmp_path / "bad.toml")


def test_a_recipe_changes_only_the_keys_that_it_sets(tmp_path):
    (file := tmp_path / "mine.toml").write_text(
        'extends = "dinov2"\nheads.dropout = 0', "utf-8-sig"
    )
    parent, recipe = Recipe.find("dinov2"), Recipe.find(file)
    assert recipe == replace(parent, name="mine", heads=replace(parent.heads, dropout=0.0))
    assert isinstance(recipe.heads.dropout, float)  # Checkpoints are named after its text.
