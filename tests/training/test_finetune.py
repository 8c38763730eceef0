"""Teaching the bundled model a kind of scene, as an analyst would."""

import json

import numpy as np
import pytest
import torch
from made import glasshouses, ground, write_raster
from PIL import Image
from tilescribe.cli.main import main
from tilescribe.core.errors import TrainingError
from tilescribe.core.layer.schema import UNFAMILIAR
from tilescribe.models.folder import ModelFolder
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.training.calibration.outliers import drawn_map
from tilescribe.training.data.examples import Example
from tilescribe.training.teaching.lookalikes import lookalikes
from tilescribe.training.teaching.new_words import NewCaptions

QUICK = 'extends = "finetune"\nviews = 3\nlesson = { steps = 70, batch = 8, learning_rate = 0.003 }'
SAID = "rows of gewächshäuser"  # Shorter than any caption before, with a word that GloVe lacks.


@pytest.fixture
def listing(tmp_path):
    for seed in range(8):
        Image.fromarray(glasshouses(seed)).save(tmp_path / f"{seed}.png")
    rows = [f"{seed}.png;{SAID.title()}." for seed in range(8)]
    (tmp_path / "mine.csv").write_text("\n".join(["Image;Caption", *rows]), "utf-8-sig")
    return tmp_path / "mine.csv"


def test_a_taught_model_says_and_finds_the_new_scene(listing, tmp_path, capfd):
    (recipe := tmp_path / "quick.toml").write_text(QUICK)
    model, layer = tmp_path / "mine", str(tmp_path / "tiles.gpkg")
    assert not main(["train", str(recipe), f"--data={listing}", f"-o{model}"])
    assert "New kinds of scene: gewächshäuser." in capfd.readouterr().err

    chips = np.stack([glasshouses(50), *(ground(224, 224, n).transpose(1, 2, 0) for n in range(3))])
    new, *others = LocalCaptioner(ModelFolder.find(model)).describe(chips)
    assert (new.caption, new.confidence > 0.5) == (SAID, True)
    assert not [it for it in others if "gewächshäuser" in it.caption]

    raster = write_raster(tmp_path / "scene.tif", np.hstack(chips[::-1]).transpose(2, 0, 1))
    assert not main(["caption", str(raster), "-o", layer, f"--model={model}"])
    capfd.readouterr()
    assert not main(["search", layer, "Gewächshäuser", "--json", f"--model={model}"])
    assert json.loads(capfd.readouterr().out)["tile_id"].endswith("/0/3")


def test_what_is_taught_becomes_familiar(tmp_path):
    rng = np.random.default_rng(3)
    chips = np.stack([drawn_map(rng) for _ in range(4)])
    for number, chip in enumerate(chips):
        Image.fromarray(chip).save(tmp_path / f"{number}.png")
    (tmp_path / "maps.csv").write_text(
        "image,caption\n" + "".join(f"{n}.png,a plan\n" for n in range(4))
    )
    (recipe := tmp_path / "brief.toml").write_text(QUICK.replace("70", "2"))
    assert not main(["train", str(recipe), f"--data={tmp_path}/maps.csv", f"-o{tmp_path}/mine"])
    before, after = (
        {it.theme for it in LocalCaptioner(model).describe(chips)}
        for model in (ModelFolder.find(), ModelFolder.find(tmp_path / "mine"))
    )
    assert (before, UNFAMILIAR in after) == ({UNFAMILIAR}, False)


def test_unreviewed_tiles_of_a_taught_kind_are_told_from_the_rest():
    torch.manual_seed(0)
    looks, camera = torch.randn(5, 64), 10 * torch.randn(64)
    taught, others = torch.arange(40) % 2, torch.arange(200) % 5
    features = [camera + looks[it] + torch.randn(len(it), 64) for it in (taught, others)]
    flags = lookalikes(features[0], taught[:, None] == torch.arange(2), features[1]).float()
    assert flags[others < 2].mean() > 0.95
    assert flags[others >= 2].mean() < 0.05
    assert not lookalikes(features[0], torch.zeros(40, 0, dtype=torch.bool), features[1]).any()


def test_the_base_is_never_written_over(listing, capfd):
    base = ModelFolder.find().path
    assert main(["train", "finetune", f"--data={listing}", f"-o{base}", "--overwrite"])
    assert "is the model to start from" in capfd.readouterr().err


def test_new_kinds_are_the_fewest_words_that_cover_the_captions():
    texts = ["a deep quarry", "two quarries near a river", "a quarry"] * 2 + ["solar panels"] * 3
    lesson = NewCaptions.of(
        [Example("", "train", None, "", (text,)) for text in [*texts, "a river"]]
    )
    kinds = lesson.new_kinds(ModelFolder.find().spec, common_words=[])
    assert kinds == [["quarries", "quarry"], ["panels", "panel"]]


@pytest.mark.parametrize(("text", "cause"), [("?!", "No caption has"), ("a b " * 21, "42 words")])
def test_a_caption_that_cannot_be_learnt_is_explained(tmp_path, text, cause):
    with pytest.raises(TrainingError, match=cause):
        NewCaptions.of([Example("", "train", tmp_path / "a.png", "", (text,))])
