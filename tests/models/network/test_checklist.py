"""The rules that hold a caption to its plan, with an untrained decoder."""

import pytest
import torch
from tilescribe.core.tags import Tag, TagSet
from tilescribe.models.folder import Architecture, Decoding, ModelSpec
from tilescribe.models.inference.decoding import decode
from tilescribe.models.network.checklist import OMISSION, tag_hint
from tilescribe.models.network.decoder import FORBIDDEN, Prompt
from tilescribe.models.network.encoder import Features
from tilescribe.models.network.network import Network

TAGS = [
    Tag("crops", "", ["field"]),
    Tag("pitch", "", ["soccer field"], ["soccer"]),
    Tag("road", "", ["road"]),
    Tag("track", "", ["dirt road"]),
    Tag("junction", "", ["junction"], kind_of="road"),
]
WORDS = ["<start>", ".", "a", "dirt", "field", "green", "road", "roads", "soccer"]
SPEC = ModelSpec(
    "made",
    Architecture(hidden=8, word_dim=len(WORDS), embedding_dim=2, tags=True),
    Decoding(min_words=1, max_words=8),
    WORDS,
    ["plain", "grey"],
    "plain",
    [],
    [1, 1],
    TAGS,
    modifiers=["dirt", "green"],
    plurals=["roads"],
)


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    network = Network(SPEC).eval().requires_grad_(False)
    network.decoder.word_vectors.copy_(torch.eye(len(WORDS)))
    return network


def first_state(network, plan, style="plain", count=1):
    flags = torch.tensor([[tag.name in plan.split() for tag in TAGS]] * count)
    hint = tag_hint(flags, flags, torch.zeros(count, 2))
    features = Features(*(torch.randn(count, *size) for size in ((4, 1280), (1280,), (9,))))
    styles = torch.full((count,), SPEC.styles.index(style))
    return network.first_state(features, Prompt(styles, hint))


def costs_after(network, said, plan, style="plain"):
    state = first_state(network, plan, style)
    words = torch.tensor([[[0, *map(WORDS.index, said.split())]]])
    hidden, cell = state.hidden, state.cell
    for end in range(1, words.size(2) + 1):
        hidden, cell = network.decoder.advance(state.regions, words[:, :, :end], hidden, cell)
    return dict(zip(WORDS, network.decoder.rule_costs(words, hidden)[0, 0].tolist()))


@pytest.mark.parametrize(
    ("said", "plan", "style", "forbidden"),
    [
        ("a", "pitch", "plain", "field road roads"),
        ("a soccer", "pitch", "plain", "road roads soccer"),
        ("a dirt", "track", "grey", "field green roads soccer"),
        ("a road a", "road crops", "plain", "road roads soccer"),
        ("a road", "", "plain", ""),
        ("green", "junction", "plain", "field soccer"),
        ("a green", "road", "plain", "field roads soccer"),
        ("a green green", "road", "plain", "field roads soccer"),
        ("a field green", "road", "plain", "field soccer"),
    ],
)
def test_what_may_not_come_next(network, said, plan, style, forbidden):
    costs = costs_after(network, said, plan, style)
    assert [word for word in WORDS if costs[word] >= FORBIDDEN] == forbidden.split()


@pytest.mark.parametrize(("said", "left"), [("a", 2), ("a soccer field", 1), ("soccer a field", 0)])
def test_ending_costs_for_each_tag_that_is_left(network, said, left):
    assert costs_after(network, said, "pitch crops")["."] == pytest.approx(left * OMISSION)


def test_no_caption_names_a_tag_outside_its_plan(network):
    state = first_state(network, "track pitch", count=30)
    captions = decode(network.beam_step(), state, SPEC)
    assert {n for words in captions for n in TagSet(TAGS).named(" ".join(words))} == {1, 3}
