"""The paper's method, and the commands that reproduce its tables."""

import json
from pathlib import Path

import pytest
import torch
from efficientnet_pytorch import EfficientNet
from efficientnet_pytorch.utils import url_map
from made import SAID
from safetensors.torch import load_file
from tilescribe.cli.main import main
from tilescribe.models.folder import ModelFolder
from tilescribe.training.data.cider import Cider
from tilescribe.training.paper import study
from tilescribe.training.paper.augment import paper_augment
from tilescribe.training.paper.gradnorm import GradNorm
from tilescribe.training.paper.scst import policy_loss

STUDY = """
splits = { rsicd = "test" }
metrics = ["CIDEr"]

[changes]
tiny = { architecture = { input_px = 56, hidden = 32 }, decoding = { min_words = 4 } }
long = { decoder = { epochs = 40, patience = 40, batch = 6, learning_rate = 0.02 } }
softmax = { architecture = { softmax = true }, decoder = { gradnorm = false } }

[rows]
Softmax = { changes = ["tiny", "long", "softmax"], paper = [2.5] }
GradNorm = { changes = ["tiny", "long"], against = "Softmax" }
"""


@pytest.mark.slow
def test_the_b5_recipe_runs_end_to_end(dataset, glove, tmp_path, monkeypatch):
    """Random weights stand in the download's cache, and the images are small."""
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    (cache := tmp_path / "hub" / "checkpoints").mkdir(parents=True)
    start = EfficientNet.from_name("efficientnet-b5").state_dict()
    torch.save(start, cache / Path(url_map["efficientnet-b5"]).name)
    (recipe := tmp_path / "b5.toml").write_text(
        'extends = "paper-rsicd"\narchitecture.input_px = 64\n'
        "finetune.epochs = 1\ndecoder.epochs = 2\nheads = { steps = 2, batch = 4 }"
    )
    model = tmp_path / "model"
    assert not main(["train", str(recipe), f"--data={dataset}", f"--glove={glove}", f"-o{model}"])
    assert not main(["describe", str(dataset / "images" / "river_0.png"), f"--model={model}"])
    logs = {log.name.split("-")[0]: log.read_text() for log in model.glob("checkpoints/*.jsonl")}
    assert [name for name in sorted(logs) if '"tune"' in logs[name]] == [
        "decoder",
        "finetune",
        "gradnorm",
    ]
    stem = load_file(ModelFolder.find(model).file("weights.safetensors"))
    moved = (stem["encoder.backbone.net._conv_stem.weight"] - start["_conv_stem.weight"]).abs()
    assert 0 < moved.max() < 1e-3


@pytest.mark.slow
def test_a_study_gives_a_table_and_resumes(
    dataset, glove, teacher, tmp_path, capfd, monkeypatch, figures
):
    (file := tmp_path / "tiny.toml").write_text(STUDY)
    inputs = [f"--data={dataset}", f"--glove={glove}", f"-o{tmp_path / 'out'}"]
    command = ["reproduce", str(file), *inputs, "--skip=meteor", "--skip=bertscore"]
    assert not main(command)
    table = capfd.readouterr().out
    assert "| Softmax | 1.000 | 1.000 | n/a | 1.000 | n/a | n/a | 10.00 (2.5) |" in table
    assert "SPICE is not available: " in table
    result = json.loads(next(tmp_path.glob("out/rsicd-gradnorm-*.json")).read_bytes())
    assert result["captions"] == [*SAID.values()] * 2
    assert sum(result["loss_weights"]) == pytest.approx(3, abs=0.02)
    assert result["loss_weights"] != [1, 1, 1]
    assert "GradNorm: gradnorm" in figures["tiny-rsicd-curves.png"]
    for caption in SAID.values():  # Two images each, with a reference and both rows' captions.
        assert figures["tiny-rsicd-captions.png"].count(caption) == 2 * 3
    monkeypatch.setattr(study.Trainer, "run", None)
    assert (main(command), capfd.readouterr().out) == (0, table)


@pytest.mark.parametrize(("name", "rows"), [("table2", 8), ("table3", 6), ("families", 18)])
def test_a_bundled_study_has_distinct_rows(name, rows):
    found = study.read_study(name)
    assert len({repr(row.recipe) for row in found}) == rows
    assert {row.against for row in found} <= {"", *(row.name for row in found)}
    full = study.read_study(name, full=True)
    assert {row.recipe.architecture.backbone for row in full} == {"efficientnet-b5"}


def test_gradnorm_evens_out_the_gradients():
    shared, balance = torch.ones(1, requires_grad=True), GradNorm(3)
    optimizer = balance.optimizer()
    for _ in range(300):
        optimizer.zero_grad()
        balance([scale * shared.sum() for scale in (1, 2, 4)], shared).backward()
        optimizer.step()
        weights = balance.rescaled()
    assert weights.tolist() == pytest.approx([12 / 7, 6 / 7, 3 / 7], abs=0.08)
    assert shared.grad is None


def test_scst_favours_the_samples_that_beat_the_greedy_caption():
    references = [[("a", "wide", "river")], [("green", "trees")]]
    said = [("a", "wide"), ("a", "wide", "river"), ("green", "trees"), ("a", "wide")]
    rewards = torch.tensor([[Cider(references)(0, caption) for caption in said]])
    log_chances = torch.zeros(1, 4, requires_grad=True)
    policy_loss(rewards, log_chances).backward()
    assert (-log_chances.grad).sign().tolist() == [[0, 1, -1, 0]]


@pytest.mark.slow
def test_the_papers_augmentation_follows_the_seed():
    pixels = torch.randint(256, (32, 3, 32, 32), generator=torch.manual_seed(0)).byte()
    torch.manual_seed(1)
    altered = paper_augment(pixels)
    torch.manual_seed(1)
    assert torch.equal(altered, paper_augment(pixels))
    assert 0 < (altered == pixels).flatten(1).all(1).sum() < 16
