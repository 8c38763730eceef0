"""Which examples a recipe trains on."""

from made import SAID
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.recipe import Recipe
from tilescribe.training.stages.selection import select_examples


def test_a_kind_that_is_left_out_is_never_seen_or_named(dataset):
    kept = select_examples(Recipe(leave_out="river"), read_examples(dataset))
    assert {(example.label, *example.captions) for example in kept} == {("forest", SAID["forest"])}
