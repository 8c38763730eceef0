"""Which examples a recipe trains on."""

from dataclasses import replace

from made import SAID
from tilescribe.models.folder import Architecture
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.recipe import Recipe
from tilescribe.training.stages.selection import select_examples


def test_a_kind_that_is_left_out_is_never_seen_or_named(dataset):
    kept = select_examples(Recipe(leave_out="river"), read_examples(dataset))
    assert {(example.label, *example.captions) for example in kept} == {("forest", SAID["forest"])}


def test_an_image_with_no_label_is_kept_only_if_the_teacher_sees_it(dataset):
    captioned = [example for example in read_examples(dataset) if example.split == "train"]
    tagged = replace(captioned[0], tags=("river",))
    bare = [replace(example, captions=()) for example in captioned[2:]]
    recipe = Recipe(architecture=Architecture(tags=True), teacher_images=3)
    kept = select_examples(recipe, [tagged, captioned[1], *bare])
    assert kept[:2] == [tagged, captioned[1]]
    assert 2 <= len(kept[2:]) <= 3 < len(bare)
