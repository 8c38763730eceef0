"""The whole of training, on a dozen made images and a teacher with random weights."""

import json

import numpy as np
import pytest
import torch
from made import SAID, FakeCaptioner, ground, write_raster
from safetensors.torch import load_file
from tilescribe.cli.main import main
from tilescribe.core.errors import TrainingError
from tilescribe.models.folder import ModelFolder
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import load_pixels
from tilescribe.training.data.spelling import SpellingCorrector
from tilescribe.training.data.word_vectors import WordVectors
from tilescribe.training.optim import loop
from tilescribe.training.optim.losses import contrastive_loss
from tilescribe.training.recipe import RECIPES, Recipe, Schedule
from tilescribe.training.stages.selection import select_examples

RECIPE = """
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


def test_a_trained_model_captions_unseen_images(dataset, glove, teacher, tmp_path, capfd):
    (tmp_path / "tiny.toml").write_text(RECIPE)
    data, model = ["--data", str(dataset)], str(tmp_path / "model")
    assert (
        main(["train", str(tmp_path / "tiny.toml"), *data, "--glove", str(glove), "-o", model]) == 0
    )
    unseen = [example for example in read_examples(dataset) if example.split == "test"]
    said = LocalCaptioner(ModelFolder.find(model)).describe(load_pixels(unseen, 224))
    assert [it.caption for it in said] == [example.captions[0] for example in unseen]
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


def test_a_resumed_stage_equals_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    schedule, steps_run = Schedule(steps=6), []

    def fit(name, stop_at=1.0):
        torch.manual_seed(0)
        net, stage = torch.nn.Linear(3, 3), loop.Stage(name, schedule, tmp_path, 0)

        def losses(progress):
            if progress >= stop_at:
                raise KeyboardInterrupt
            steps_run.append(name)
            return {"size": net(torch.randn(4, 3)).square().mean()}

        stage.fit(net, [loop.adamw(list(net.parameters()), schedule)], losses)
        return load_file(stage.result)["weight"]

    with pytest.raises(KeyboardInterrupt):
        fit("broken", stop_at=0.5)
    assert torch.equal(fit("broken"), fit("whole"))
    assert steps_run.count("broken") == 6


def test_a_stage_with_every_loss_switched_off_is_explained(tmp_path):
    with pytest.raises(TrainingError, match="decoder has no loss"):
        loop.Stage("decoder", Schedule(steps=1), tmp_path, 0).fit(
            torch.nn.Linear(1, 1), [], lambda _: {}
        )


@pytest.mark.parametrize(
    ("name", "layout"), [("chips", "rsicd"), ("chips", "coco"), ("ucm.json", "coco")]
)
def test_an_export_is_training_data(caption, store, tmp_path, name, layout):
    caption(write_raster(tmp_path / "scene.tif", ground()), captioner=FakeCaptioner(["a quarry"]))
    main(["export", str(store.path), "-o", str(tmp_path / name), "--format", layout])
    examples = read_examples(tmp_path / name)
    assert [(it.split, it.captions) for it in examples] == [("train", ("a quarry",))] * 4
    assert np.array_equal(load_pixels(examples, 224)[0], ground()[:, :224, :224].transpose(1, 2, 0))


def test_spelling_is_mended(glove):
    corrector = SpellingCorrector(
        ["bare land river"] * 5 + ["bareland rivver"], WordVectors.read(glove)
    )
    assert corrector.correct("Bareland, blue blue rivver.") == ["bare", "land", "blue", "river"]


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
        ("decoder.start_from_heads = true\narchitecture.heads_hidden = 8", "one hidden size"),
    ],
)
def test_a_bad_recipe_is_explained(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(TrainingError, match=cause):
        Recipe.find(tmp_path / "bad.toml")


def test_reported_splits_are_never_trained_or_tuned_on(data):
    paths = {}
    for example in read_examples(data):
        paths.setdefault((example.dataset, example.split), set()).add(example.path)
    used = set().union(*(it for (_, split), it in paths.items() if split in ("train", "tune")))
    assert not used & (paths["rsicd", "val"] | paths["rsicd", "test"] | paths["ucm", "test"])
    assert len(paths["ucm", "train"]) == 1680 - 11


def test_a_kind_that_is_left_out_is_never_seen_or_named(dataset):
    kept = select_examples(Recipe(leave_out="river"), read_examples(dataset))
    assert {(example.label, *example.captions) for example in kept} == {("forest", SAID["forest"])}


@pytest.mark.parametrize(("query_share", "wanted"), [(0.0, 0.6931), (0.5, 0.7532), (1.0, 0.8133)])
def test_the_contrastive_loss_leans_to_either_side(query_share, wanted):
    """Both queries lie on the first image: images cannot choose, and one query chooses wrongly."""
    images = torch.eye(2)
    loss = contrastive_loss(images, images[[0, 0]], 1.0, query_share)
    assert loss.item() == pytest.approx(wanted, abs=1e-4)
