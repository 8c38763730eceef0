"""Model folders, recipes and training commands of release 0.1.0 (commit c284a81) still work.

That commit's `tilescribe train` made the two folders in `models/`, from 44 `made.tinted` images
of two kinds and random word vectors of 16 numbers, with 24 hidden units:

- `trained-efficientnet` is B0 at 64 px. Its frozen kernels repeat a short random pattern of three
  values, so that the archive is small while the features still depend on the chip.
- `taught-dinov2` is the published DINOv2-small at 56 px, which `train finetune` then taught eight
  `made.glasshouses` images as "rows of glasshouses".

Each JSON file holds what that commit said of the four generated chips in `chips.png`, in ONNX
Runtime on a CPU, and some rows of the query table. Never make these files again with newer code.
"""

import json
import shutil
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from made import glasshouses
from PIL import Image
from tilescribe.cli.main import main
from tilescribe.core.errors import ModelError
from tilescribe.models.folder import ModelFolder, find_query_table
from tilescribe.models.hub import dinov2_weights
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.training.paper.study import read_study
from tilescribe.training.recipe import Recipe, read_toml

FIXTURES = Path(__file__).with_name("models")
CHIPS = np.asarray(Image.open(FIXTURES / "chips.png")).reshape(4, 224, 224, 3)
EFFICIENTNET, DINOV2 = "trained-efficientnet", "taught-dinov2"
WITH_DOWNLOAD = pytest.param(DINOV2, marks=[pytest.mark.network, pytest.mark.slow])
RECIPES = "efficientnet efficientnet-gpu dinov2 finetune leave-out paper-rsicd paper-ucm"
RECIPES += " reduced-rsicd reduced-ucm resnet-rsicd resnet-ucm"
REMOVED_KEYS = ["close_ups", "drawn", "splice_share", "start_from_heads", "stock_weight"]
REMOVED_KEYS += ["wrong_hint_share", "wrong_image_share"]
FLAGS = {
    "train": "--data --glove --base -o --output --checkpoints --overwrite --device",
    "evaluate": "--model --data --split --download --skip --runtime --device",
    "reproduce": "--data --glove -o --output --checkpoints --full --download --skip --device",
    "report": "--data --split -o --output --model --checkpoints",
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    folders = tmp_path_factory.mktemp("released")
    for name in (EFFICIENTNET, DINOV2):
        shutil.unpack_archive(FIXTURES / f"{name}.tar.xz", folders)
    return folders


@pytest.fixture
def runnable(folders, name):
    if name == DINOV2:
        try:
            dinov2_weights()
        except ModelError as error:
            pytest.skip(str(error))
    return ModelFolder.find(folders / name)


def recorded(name):
    return json.loads((FIXTURES / f"{name}.json").read_bytes())


def assert_holds(settings, released):
    """Later releases may add keys, and must keep the released ones."""
    for key, value in released.items():
        if isinstance(value, dict):
            assert_holds(settings[key], value)
        else:
            assert settings[key] == value, key


@pytest.mark.parametrize("name", [EFFICIENTNET, DINOV2])
def test_a_folder_opens_whole(folders, name):
    stored = json.loads((folders / name / "model.json").read_bytes())
    assert stored.pop("format") == 1
    assert stored["weights_hash"] == recorded(name)["weights_hash"]
    assert_holds(asdict(ModelFolder.find(folders / name).spec), stored)


@pytest.mark.parametrize("name", [EFFICIENTNET, DINOV2])
def test_its_query_table_is_found_by_its_space(folders, name):
    space, queries = recorded(name)["embedding_space"], recorded(name)["queries"]
    table = find_query_table(space, folders / name)
    assert table.space == space
    for word, row in queries.items():
        assert table.vector(word) == pytest.approx(row, abs=1e-4)


@pytest.mark.parametrize("runtime", ["onnx", "torch"])
@pytest.mark.parametrize("name", [EFFICIENTNET, WITH_DOWNLOAD])
def test_it_says_what_the_release_said(runnable, name, runtime):
    found, wanted = (
        LocalCaptioner(runnable, runtime, "cpu").describe(CHIPS),
        recorded(name)["chips"],
    )
    assert [one.caption for one in found] == [chip["caption"] for chip in wanted]
    for one, chip in zip(found, wanted):
        assert one.theme == chip["theme"]
        assert one.confidence == pytest.approx(chip["confidence"], abs=0.005)
        embedding = np.frombuffer(bytes.fromhex(chip["embedding"]), np.int8).tolist()
        assert np.frombuffer(one.embedding, np.int8).tolist() == pytest.approx(embedding, abs=1)


@pytest.mark.slow
@pytest.mark.parametrize("name", [EFFICIENTNET, WITH_DOWNLOAD])
def test_it_can_be_taught_and_keeps_what_it_knew(runnable, name, tmp_path):
    reddish = [(glasshouses(seed) * [1, 0.3, 0.2]).astype("u1") for seed in range(9)]
    for number, chip in enumerate(reddish[:8]):
        Image.fromarray(chip).save(tmp_path / f"{number}.png")
    (listing := tmp_path / "list.csv").write_text("".join(f"{n}.png,red barns\n" for n in range(8)))
    (recipe := tmp_path / "quick.toml").write_text(
        'extends = "finetune"\nviews = 2\nlesson = { steps = 100, batch = 8, learning_rate = 0.01 }'
    )
    options = [f"--data={listing}", f"--base={runnable.path}", f"-o{tmp_path / 'taught'}"]
    assert not main(["train", str(recipe), *options])
    taught = LocalCaptioner(ModelFolder.find(tmp_path / "taught"))
    captions = [one.caption for one in taught.describe(np.stack([reddish[8], *CHIPS[:2]]))]
    assert captions == ["red barns", *(chip["caption"] for chip in recorded(name)["chips"][:2])]


@pytest.mark.parametrize("recipe", RECIPES.split())
def test_a_released_recipe_is_found_and_can_be_extended(recipe, tmp_path):
    (file := tmp_path / f"{recipe}.toml").write_text(f'extends = "{recipe}"')
    assert Recipe.find(file) == Recipe.find(recipe)


def test_every_released_recipe_key_is_accepted_or_has_an_upgrade_step(tmp_path):
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text("utf-8")
    assert all(f"`{key}`" in changelog for key in REMOVED_KEYS)
    lines = (FIXTURES / "every-key.toml").read_text().splitlines()
    kept = [line for line in lines if line.split(" ")[0] not in REMOVED_KEYS]
    (file := tmp_path / "kept.toml").write_text("\n".join(kept))
    assert_holds(asdict(Recipe.find(file)), read_toml(file))


@pytest.mark.parametrize(("study", "rows"), [("table2", 8), ("table3", 6), ("families", 18)])
def test_a_released_study_keeps_its_rows(study, rows):
    assert len(read_study(study)) == rows


@pytest.mark.parametrize("command", FLAGS)
def test_a_released_command_keeps_its_flags(command, capsys):
    assert not main([command, "--help"])
    lines = capsys.readouterr().out.replace(",", " ").splitlines()
    offered = {word for line in lines if line.startswith("  -") for word in line.split()[:2]}
    assert set(FLAGS[command].split()) <= offered
