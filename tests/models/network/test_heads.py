"""The plan that the tag heads hand to the decoder."""

from dataclasses import replace

import pytest
import torch
from tilescribe.core.tags import Tag
from tilescribe.models.folder import Decoding, ModelFolder
from tilescribe.models.network.encoder import Features
from tilescribe.models.network.heads import HeadOutputs, TagHeads

# The chances of being there, of being the main thing, and of being named.
ANSWERS = {
    "houses": (0.95, 0.3, 0.9),
    "quarry": (0.4, 0.6, 0.9),  # It would be the main thing, but is probably not there.
    "red_roof": (0.9, 0.01, 0.6),
    "pool": (0.6, 0.01, 0.8),  # Too doubtful to claim.
    "buildings": (0.99, 0.01, 0.05),  # Not worth a word.
    "road": (0.9, 0.07, 0.4),
}
STYLES = ["plain", "grey", "rsicd"]


def perceive(style, max_tags=5, kind=""):
    spec = replace(
        ModelFolder.find().spec,
        tags=[Tag(name, "", [name], kind_of="road" * (name == kind)) for name in ANSWERS],
        styles=STYLES,
        decoding=Decoding(max_tags=max_tags, min_chance=0.7, min_interest=0.25),
    )
    heads = TagHeads(spec, 4, 4)
    present, main, named = torch.tensor([*ANSWERS.values()]).t()
    logits = torch.stack([present.logit(), main.log(), named.logit()])[None]
    heads.forward = lambda _: HeadOutputs(logits, torch.zeros(1, 0))
    probabilities, _, hint = heads.perceive(None, torch.tensor([STYLES.index(style)]))
    first, plan = ([n for n, on in zip(ANSWERS, flags) if on] for flags in hint.view(-1, 2).t())
    return dict(zip(ANSWERS, probabilities[0, 0].tolist())), first, plan


def test_the_plan_has_what_is_sure_and_worth_naming():
    assert perceive("plain")[1:] == (["houses"], ["houses", "red_roof", "road"])
    assert perceive("plain", max_tags=2)[2] == ["houses", "red_roof"]


@pytest.mark.parametrize(
    ("kind", "is_planned"), [("houses", False), ("pool", True), ("red_roof", True)]
)
def test_a_tag_gives_way_to_a_sure_kind_of_it_that_is_more_than_a_colour(kind, is_planned):
    assert ("road" in perceive("plain", kind=kind)[2]) == is_planned


def test_a_grey_chip_has_no_coloured_things():
    chances, _, plan = perceive("grey")
    assert (chances["red_roof"], plan) == (pytest.approx(0, abs=1e-6), ["houses", "road"])


def test_a_benchmarks_style_follows_no_plan():
    assert perceive("rsicd")[1:] == ([], [])


def test_a_small_thing_counts_wherever_it_lies():
    torch.manual_seed(0)
    heads, regions = TagHeads(ModelFolder.find().spec, 4, 4).eval(), torch.zeros(3, 9, 4)
    regions[0, 0] = regions[1, 8] = 50
    here, there, nowhere = heads(Features(regions, torch.zeros(3, 4), None)).logits.detach()
    assert here.numpy() == pytest.approx(there.numpy(), abs=1e-4)
    assert (here - nowhere).max() > 3
