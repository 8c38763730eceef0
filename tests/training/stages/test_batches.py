"""What the decoder and the heads are shown as they train."""

from pathlib import Path

import numpy as np
import pytest
import torch
from tilescribe.models.folder import Architecture, ModelSpec
from tilescribe.models.network.network import Network
from tilescribe.training.data.corpus import Corpus
from tilescribe.training.data.encoded_split import EncodedSplit
from tilescribe.training.data.examples import Example
from tilescribe.training.data.views import Views
from tilescribe.training.data.word_vectors import WordVectors
from tilescribe.training.optim.loop import Stage
from tilescribe.training.optim.padding import PAD
from tilescribe.training.recipe import DecoderTraining, HeadsTraining, Recipe
from tilescribe.training.stages import consensus, decoder
from tilescribe.training.stages.decoder import CaptionSampler, DecoderLearner
from tilescribe.training.stages.scene_heads import SearchTowers, train_scene_heads

RIVER, FOREST, ODD, OTHER = "a wide river", "some green forest", "one odd bend", "flowing river"
IMAGES = [
    *[("rsicd", "river", RIVER)] * 5,
    ("rsicd", "river", ODD),
    *[("rsicd", "forest", FOREST)] * 6,
    ("ucm", "river", OTHER),
]
USUAL = {("rsicd", "river", RIVER), ("rsicd", "forest", FOREST), ("ucm", "river", OTHER)}


@pytest.fixture
def made():
    """An untrained network, the images' features, and how each kind of scene looks."""
    words = [".", *dict.fromkeys(" ".join(text for *_, text in IMAGES).split())]
    examples = [Example(name, "train", Path(), label, (text,)) for name, label, text in IMAGES]
    glove = WordVectors(words, np.eye(len(words), dtype=np.float32))
    corpus = Corpus(examples, glove, Recipe(min_word_count=1), "cpu")
    torch.manual_seed(0)
    shapes = Architecture(hidden=32, word_dim=len(words))
    known = {"vocabulary": corpus.vocabulary, "styles": corpus.styles, "scenes": corpus.scenes}
    spec = ModelSpec(
        "made", shapes, Recipe().decoding, default_style="mixed", resolution_m=[1, 1], **known
    )
    network = Network(spec)
    looks = {"river": torch.randn(1280), "forest": torch.randn(1280)}
    pooled = torch.stack([looks[label] + 0.01 * torch.randn(1280) for _, label, _ in IMAGES])
    return (
        network,
        EncodedSplit(corpus, Views(network.encoder, pooled[None, :, None], pooled[None])),
        looks,
    )


@pytest.fixture
def taught(made, monkeypatch):
    """Gives the (style, kind of scene shown, caption) triples that some settings draw."""
    network, train, looks = made
    corpus = train.corpus
    monkeypatch.setattr(consensus, "NEIGHBOURS", 6)
    monkeypatch.setattr(decoder, "teacher_forcing_losses", lambda _, *batch: batch[:3])

    def draw(**settings):
        forcing = CaptionSampler(network.decoder, network.heads, train, DecoderTraining(**settings))
        return {
            (
                corpus.styles[style],
                min(looks, key=lambda label: (looks[label] - seen).norm()),
                " ".join(corpus.vocabulary[word] for word in sentence[sentence != PAD][1:-1]),
            )
            for features, prompt, sentences in [forcing.terms(300)]
            for seen, style, sentence in zip(features.pooled, prompt.style, sentences)
        }

    return draw


def test_an_odd_caption_is_replaced_by_its_neighbours_consensus_in_its_own_style(taught):
    assert taught(mixed_style_share=0) == USUAL | {("rsicd", "river", ODD)}
    assert taught(mixed_style_share=0, typical_share=1) == USUAL


def test_the_regression_finds_the_same_typical_captions_with_no_neighbours(taught, monkeypatch):
    monkeypatch.setattr(consensus, "NEIGHBOURS", 1)
    settings = {"mixed_style_share": 0, "typical_share": 1}
    assert taught(**settings) == USUAL | {("rsicd", "river", ODD)}
    assert taught(**settings, regression_share=1) == USUAL


def test_the_regression_predicts_an_image_as_if_it_had_never_seen_it():
    torch.manual_seed(0)
    features, values = torch.randn(9, 4), torch.randn(9)
    directions = torch.nn.functional.normalize(features - features.mean(0))
    kernel = (consensus.SHARPNESS * (directions @ directions.t() - 1)).exp()
    refitted = torch.linalg.solve(kernel[1:, 1:] + consensus.RIDGE * torch.eye(8), values[1:])
    predicted = consensus._ridge_weights(features)[0] @ values
    assert predicted.item() == pytest.approx((kernel[0, 1:] @ refitted).item(), abs=1e-5)


def test_the_first_state_learns_at_its_own_pace(made, tmp_path):
    network, train, _ = made
    decoder, rate = network.decoder, 0.01
    decoder.word_vectors.copy_(train.corpus.word_vectors())
    settings = DecoderTraining(steps=1, learning_rate=rate, weight_decay=0, pooled_pace=0.1)
    starts = {"project_pooled": decoder.project_pooled.weight.clone()}
    starts["output"] = decoder.output.weight.clone()
    stage = Stage("decoder", settings, tmp_path, 0)
    DecoderLearner(decoder).fit(network.heads, train, None, settings, stage)
    # Adam's first step is as long as its learning rate.
    moved = [(getattr(decoder, name).weight - it).abs().max().item() for name, it in starts.items()]
    assert moved == pytest.approx([0.1 * rate, rate], rel=0.01)


@pytest.mark.parametrize(
    ("setting", "still"),
    [
        ({}, set()),
        ({"feature_dropout": 1.0}, {"trunk.1.weight"}),
        ({"dropout": 1.0}, {"trunk.1.weight", "scene.weight", "search.weight"}),
    ],
)
def test_the_heads_learn_nothing_from_what_is_all_dropped(made, tmp_path, setting, still):
    network, train, _ = made
    settings = HeadsTraining(steps=3, batch=8, weight_decay=0, **setting)
    weights = {name: it for name, it in network.heads.named_parameters() if it.ndim == 2}
    before = {name: it.clone() for name, it in weights.items()}
    towers = SearchTowers(network.heads, len(train.corpus.glove.words))
    train_scene_heads(
        towers, train.corpus, train.views, settings, Stage("heads", settings, tmp_path, 0)
    )
    assert {name for name, it in weights.items() if it.equal(before[name])} == still


def test_tagged_captions_come_with_their_plan_and_only_colourless_ones_are_grey(monkeypatch):
    texts = ["a wide river", "a blue river near houses", "a river fills the tile"]
    words = [".", *dict.fromkeys(" ".join(texts).split())]
    example = Example("grid", "train", Path(), "", (*texts,), tags=("river", "water", "houses"))
    recipe = Recipe(min_word_count=1, architecture=Architecture(word_dim=len(words), tags=True))
    corpus = Corpus([example], WordVectors(words, np.eye(len(words), dtype="f4")), recipe, "cpu")
    known = corpus.vocabulary, corpus.styles, "plain", [], [1, 1], [*corpus.tags.tags]
    network = Network(ModelSpec("made", recipe.architecture, recipe.decoding, *known))
    views = Views(network.encoder, torch.zeros(1, 1, 1, 1280), torch.zeros(1, 1, 1280))
    monkeypatch.setattr(decoder, "teacher_forcing_losses", lambda _, *batch: batch[:3])
    train, names = EncodedSplit(corpus, views), np.array([*corpus.tags.numbers])
    _, prompt, sentences = CaptionSampler(
        network.decoder, network.heads, train, recipe.decoder
    ).terms(99)
    assert {
        (corpus.styles[style], corpus.vocabulary[sentence[2]], *names[hint[129::2].numpy() > 0])
        for style, hint, sentence in zip(*prompt, sentences)
    } == {
        ("plain", "wide", "river"),
        ("grey", "wide", "river"),
        ("plain", "blue", "river", "houses"),
    }
