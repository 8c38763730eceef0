"""The scores of tagged tiles, against figures worked out by hand."""

from pathlib import Path

import numpy as np
import pytest
from made import ground
from tilescribe.cli.evaluate import evaluate
from tilescribe.core.captioning.captioner import Description
from tilescribe.core.tags import Tag, TagSet
from tilescribe.training.data.examples import Example
from tilescribe.training.evaluation.conditions import CONDITIONS, as_chips
from tilescribe.training.evaluation.tag_scores import caption_scores, search_scores

TAGS = TagSet(
    [
        Tag("water", "water", ["water"]),
        Tag("river", "water", ["river"], kind_of="water"),
        Tag("cars", "transport", ["car"]),
    ]
)


def tile(*tags, maybe=()):
    return Example("", "test", Path(), "", ("",), tags=tags, maybe=maybe)


def said(caption="", water=0, theme="water"):
    return [Description(caption, 0.5, theme, b"", "water", bytes([water, 0, 0]))]


def test_captions():
    captions = ["blue water", "water and cars", "water and cars", "cars"]
    tiles = [tile("river", "water"), tile("water"), tile("water", maybe=("cars",))]
    scores = caption_scores([*map(said, captions)], [*tiles, tile("water", "cars")], TAGS)
    assert {name: score.value for name, score in scores.items()} == {
        "right": 0.5,
        "true_things": 1,
        "mean_confidence": 0.5,
        "agrees_with_tags": 0.25,
        "names_colour": 0.25,
    }


def test_search_skips_doubtful_tiles_and_misses_unfamiliar_ones():
    tiles = [tile("cars", maybe=("water",)), tile("cars"), *[tile("water")] * 5]
    answers = [*(said(water=n) for n in (255, 204, 255, 153, 153, 51)), said("", 255, "unfamiliar")]
    scores = search_scores(answers, tiles, TAGS)
    precision = np.mean([1, 2 / 3, 3 / 4, 4 / 5, 5 / 6])
    assert scores["by_tag"] == {"water": {"tiles": 5, "ap": round(precision, 3), "f1": 0.667}}
    assert scores["reliability"][-2] == {"count": 1, "chance": 0.8, "shown": 0}


@pytest.mark.parametrize("condition", CONDITIONS)
def test_each_condition_changes_the_chips(condition):
    images = np.stack([ground(224, 224, seed).transpose(1, 2, 0) for seed in range(2)])
    chips = as_chips(images, condition)
    assert chips.shape == (2, 4 if condition == "twice" else 1, 224, 224, 3)
    assert not np.array_equal(chips[:, 0], images)
    assert condition in next(p for p in evaluate.params if p.name == "condition").type.choices


def test_twice_the_resolution_gives_the_four_quarters():
    image = np.kron([[10, 20], [30, 40]], np.ones((112, 112))).astype("u1")[..., None].repeat(3, 2)
    assert as_chips(image[None], "twice")[0, :, 112, 112, 0].tolist() == [10, 20, 30, 40]
