"""Teaching the bundled model a new tag, as an analyst would."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from made import glasshouses, ground, write_raster
from PIL import Image
from tilescribe.cli.main import main
from tilescribe.core.layer.schema import UNFAMILIAR
from tilescribe.models.folder import MEMORY_FILE, ModelFolder
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.models.worker import start
from tilescribe.training.calibration.outliers import drawn_map
from tilescribe.training.teaching.replay import ReplayMemory

QUICK = 'extends = "finetune"\nviews = 3\nlesson = { steps = 70, batch = 8, learning_rate = 0.003 }'
SAID = "rows of gewächshäuser"  # Shorter than any caption before, with a word that GloVe lacks.
UNAVAILABLE = [
    *("albumentations", "click", "gensim", "matplotlib", "pycocoevalcap", "pyogrio", "rasterio"),
    "tilescribe.api.backend",
    *(f"tilescribe.training.{part}" for part in ("calibration", "evaluation", "paper", "stages")),
]
# The worker's own script, where those cannot be imported, and with a recipe of two steps.
BRIEF_WORKER = f"""
import runpy, sys
sys.path.insert(0, {str(Path(start.__file__).parents[3])!r})
sys.modules.update(dict.fromkeys({UNAVAILABLE}))
from tilescribe.training.recipe import Recipe
brief = Recipe.find("finetune").changed({{"views": 3, "lesson": {{"steps": 2}}}}, None)
Recipe.find = lambda name: brief
runpy.run_path({start.__file__!r}, run_name="__main__")
"""


@pytest.fixture
def listing(tmp_path):
    for seed in range(8):
        Image.fromarray(glasshouses(seed)).save(tmp_path / f"{seed}.png")
    rows = [f"{seed}.png;{SAID.title()}." for seed in range(8)]
    (tmp_path / "mine.csv").write_text("\n".join(["Image;Caption", *rows]), "utf-8-sig")
    return tmp_path / "mine.csv"


@pytest.mark.slow
def test_a_taught_model_says_and_finds_the_new_scene(listing, tmp_path, capfd):
    (recipe := tmp_path / "quick.toml").write_text(QUICK)
    model, layer = tmp_path / "mine", str(tmp_path / "tiles.gpkg")
    assert not main(["train", str(recipe), f"--data={listing}", f"-o{model}"])
    assert "New tags: gewächshäuser." in capfd.readouterr().err

    chips = np.stack([glasshouses(50), *(ground(224, 224, n).transpose(1, 2, 0) for n in range(3))])
    new, *others = LocalCaptioner(ModelFolder.find(model)).describe(chips)
    assert (new.caption, new.confidence > 0.5) == (SAID, True)
    assert new.tags.startswith("gewächshäuser")
    assert new.embedding == LocalCaptioner(ModelFolder.find()).describe(chips)[0].embedding
    assert not [other for other in others if "gewächshäuser" in other.caption]

    raster = write_raster(tmp_path / "scene.tif", np.hstack(chips[::-1]).transpose(2, 0, 1))
    assert not main(["caption", str(raster), "-o", layer, f"--model={model}"])
    capfd.readouterr()
    assert not main(["search", layer, "Gewächshäuser", "--json"])
    assert json.loads(capfd.readouterr().out)["tile_id"].endswith("/0/3")


@pytest.fixture
def base(tmp_path):
    """The bundled model with a small replay memory, which is quick to caption."""
    folder = shutil.copytree(ModelFolder.find().path, tmp_path / "base")
    memory = ReplayMemory.load(folder / MEMORY_FILE)
    parts = [replace(part, codes=part.codes[:8]) for part in (memory.regions, memory.pooled)]
    ReplayMemory(*parts).save(folder / MEMORY_FILE)
    replace(ModelFolder.find().spec, checksums={}).save(folder)
    return folder


@pytest.mark.slow
def test_the_worker_teaches_with_few_libraries_and_the_images_become_familiar(base, tmp_path):
    rng = np.random.default_rng(3)
    chips = np.stack([drawn_map(rng) for _ in range(4)])
    for number, chip in enumerate(chips):
        Image.fromarray(chip).save(tmp_path / f"{number}.png")
    (listing := tmp_path / "maps.csv").write_text("".join(f"{n}.png,a plan\n" for n in range(4)))
    arguments = "training", base, listing, tmp_path / "mine"
    output = subprocess.check_output([sys.executable, "-c", BRIEF_WORKER, *arguments], text=True)
    lines = [line for line in output.splitlines() if line]
    assert lines == ["0", "50", "New tags: plan. New words: plan."]
    before, after = (
        {one.theme for one in LocalCaptioner(ModelFolder.find(folder)).describe(chips)}
        for folder in (base, tmp_path / "mine")
    )
    assert (before, UNFAMILIAR in after) == ({UNFAMILIAR}, False)


def test_the_base_is_never_written_over(listing, capfd):
    base = ModelFolder.find().path
    assert main(["train", "finetune", f"--data={listing}", f"-o{base}", "--overwrite"])
    assert "is the model to start from" in capfd.readouterr().err
