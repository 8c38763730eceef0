"""Close-ups: the list that is bundled, and how its squares join a recipe's examples."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from tilescribe.training.close_ups import close_ups
from tilescribe.training.data.augment import CLOSE_UP_WIDTH, add_harsh_conditions, random_affines
from tilescribe.training.data.corpus import Corpus
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import Example, load_pixels
from tilescribe.training.data.scenes import read_scenes
from tilescribe.training.data.word_vectors import WordVectors
from tilescribe.training.recipe import RECIPES, HeadsTraining, Recipe, read_toml
from tilescribe.training.stages.heads import caption_sampling_weights
from tilescribe.training.stages.selection import select_examples

GROUPS = read_toml(RECIPES.with_name("close_ups.toml"))["groups"]
SQUARES = [square.split("/") for group in GROUPS for square in group["squares"].split()]


def whole(folder, split="train"):
    """An image named as the first square's is, which is white within that square alone."""
    name, (left, top, side) = SQUARES[0][0], map(int, SQUARES[0][1:])
    image = Image.new("RGB", (224, 224))
    image.paste("white", (left, top, left + side, top + side))
    image.save(path := Path(folder, f"{name}.png"))
    return Example("rsicd", split, path, "airport", ("an airport",))


def test_every_caption_names_its_kind_of_scene():
    scenes, kinds = read_scenes()
    for group in GROUPS:
        for caption in group["captions"]:
            assert set(caption.split()) & set(scenes[kinds[group["label"]]].words), caption


def test_every_square_lies_within_its_image_and_has_one_label():
    left, top, side = np.array([numbers for _, *numbers in SQUARES], dtype=int).T
    assert (np.maximum(left, top) + side <= 224).all()
    assert len(set(map(tuple, SQUARES))) == len(SQUARES)


def test_a_close_up_has_its_own_pixels_captions_and_key(tmp_path):
    image = whole(tmp_path)
    part = close_ups([image])[0]
    assert load_pixels([part], 32).min() == 255
    assert (part.label, list(part.captions)) == (GROUPS[0]["label"], GROUPS[0]["captions"])
    assert part.key != image.key


def test_a_close_up_keeps_its_split_and_none_is_cut_from_a_reported_one(tmp_path):
    assert {it.split for it in close_ups([whole(tmp_path, "tune")])} == {"tune"}
    assert close_ups([whole(tmp_path, "val"), whole(tmp_path, "test")]) == []
    assert close_ups([replace(whole(tmp_path), dataset="mine")]) == []


def corpus_with_close_ups(image):
    words = [".", *{w for it in ("an airport", *GROUPS[0]["captions"]) for w in it.split()}]
    glove = WordVectors(words, np.eye(len(words), dtype=np.float32))
    recipe = Recipe(close_ups=True, min_word_count=1)
    return Corpus(select_examples(recipe, [image]), glove, recipe, "cpu")


def test_search_can_draw_close_ups_more_often(tmp_path):
    corpus = corpus_with_close_ups(whole(tmp_path))
    first, *others = caption_sampling_weights(corpus, HeadsTraining(stock_weight=3.0)).tolist()
    assert (first, set(others)) == (1, {3})


def test_close_ups_teach_the_mixed_style_and_add_no_other(tmp_path):
    corpus = corpus_with_close_ups(image := whole(tmp_path))
    assert corpus.styles == ["mixed", "rsicd"]
    assert (corpus.style[:2].tolist(), corpus.close[:2].tolist()) == ([1, 0], [False, True])
    assert select_examples(Recipe(), [image]) == [image]


def test_close_ups_are_framed_wider():
    torch.manual_seed(0)
    close = torch.arange(200) < 100
    sides = random_affines(torch.zeros(200, 3, 8, 8), 0.5, 1.0, close)[:, :, :2].det().abs().sqrt()
    assert sides[~close].max() < 1.001 < sides[close].max() < CLOSE_UP_WIDTH
    assert sides[close].min() >= 0.5 * CLOSE_UP_WIDTH


def test_harshening_alters_only_its_share():
    torch.manual_seed(0)
    pixels = 255 * torch.rand(100, 3, 96, 96)
    altered = (add_harsh_conditions(pixels, 0.2) != pixels).flatten(1).any(1)
    assert 20 < altered.sum() < 55  # Two draws of a fifth each.
    assert add_harsh_conditions(pixels, 0.0) is pixels


@pytest.mark.slow
def test_rsicd_has_every_square_and_glove_every_word(data):
    assert len(close_ups(read_examples(data / "rsicd"))) == len(SQUARES)
    glove = WordVectors.read(next((data / "glove").glob("*.gz")))
    said = {word for group in GROUPS for it in group["captions"] for word in it.split()}
    assert said <= glove.index.keys()
