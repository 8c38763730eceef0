"""The whole of training, on a dozen made images and a teacher with random weights."""

import json

import pytest
from tilescribe.cli.main import main
from tilescribe.models.folder import ModelFolder
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import load_pixels
from tilescribe.training.recipe import Recipe
from tilescribe.training.stages.trainer import Trainer
from tilescribe.training.train import trainer_class

SCENES = """
views = 1
min_word_count = 1
architecture = { input_px = 64, hidden = 32, scene_hint = true }
decoding = { beams = 2, min_words = 2 }
distil = { steps = 2, batch = 4, muon_rate = 0.03, scene_weight = 0.3, start_px = 32 }
finetune = { steps = 25, batch = 6, weather_share = 0.0, learning_rate = 0.003 }
decoder = { steps = 120, batch = 8, learning_rate = 0.02, dropout = 0.0, choice_weight = 0.1 }
heads = { steps = 30, batch = 8, learning_rate = 0.01 }
risk = { steps = 3, batch = 4, learning_rate = 0.001 }
"""
TAGS = """
extends = "efficientnet"
imagenet = false
views = 1
min_word_count = 1
architecture = { input_px = 64, hidden = 32, heads_hidden = 32 }
decoding = { beams = 2, min_words = 2 }
distil = { steps = 25, batch = 6, start_px = 32, weather_share = 0.0 }
heads = { steps = 30, batch = 8, learning_rate = 0.01 }
decoder = { steps = 120, batch = 8, learning_rate = 0.02, dropout = 0.0 }
risk = { steps = 3, batch = 4 }
"""
GUESSING_TEACHER = "teacher_heads = { steps = 10, batch = 8 }"
SAMPLING_TEACHER = GUESSING_TEACHER + "\nteacher_images = 7"


@pytest.mark.slow
@pytest.mark.parametrize(
    "recipe",
    [SCENES, TAGS + GUESSING_TEACHER, TAGS + SAMPLING_TEACHER],
    ids=["scenes", "guesses", "sample"],
)
def test_a_trained_model_captions_unseen_images(
    dataset, glove, small_siglip, tmp_path, capfd, recipe
):
    (tmp_path / "tiny.toml").write_text(recipe)
    data, model = ["--data", str(dataset)], str(tmp_path / "model")
    assert (
        main(["train", str(tmp_path / "tiny.toml"), *data, "--glove", str(glove), "-o", model]) == 0
    )
    unseen = [example for example in read_examples(dataset) if example.split == "test"]
    said = LocalCaptioner(ModelFolder.find(model)).describe(load_pixels(unseen, 224))
    assert [result.caption for result in said] == [example.captions[0] for example in unseen]
    mains = [""] * 4 if recipe == SCENES else ["river", "trees"] * 2
    assert [result.tags.split(",")[0] for result in said] == mains
    capfd.readouterr()
    main(
        [
            "evaluate",
            "--model",
            model,
            *data,
            "--split",
            "test",
            "--skip=METEOR",
            "--skip=BERTScore",
        ]
    )
    assert json.loads(capfd.readouterr().out)["BLEU-1"] == 1


@pytest.mark.parametrize(
    "name", ["efficientnet", "efficientnet-gpu", "efficientnet-warm", "siglip2", "siglip2-warm"]
)
def test_a_shipped_recipe_needs_nothing_of_the_papers_studies(name):
    assert trainer_class(Recipe.find(name)) is Trainer


def test_the_plain_trainer_refuses_what_it_would_ignore(tmp_path):
    with pytest.raises(ValueError, match="needs PaperTrainer"):
        Trainer(Recipe.find("reduced-ucm"), [], None, tmp_path, "cpu")
