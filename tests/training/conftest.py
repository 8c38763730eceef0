"""A dozen made images of two kinds, their word vectors, and a teacher with random weights."""

import json

import numpy as np
import pytest
import torch
from made import SAID, tinted
from safetensors.torch import save_file
from tilescribe.models.network import siglip
from tilescribe.models.network.dinov2 import Dinov2


@pytest.fixture(autouse=True)
def one_thread():
    """Tiny steps on several threads crawl when the machine is busy."""
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def glove(tmp_path_factory):
    words = [".", *" ".join(SAID.values()).split(), "bare", "land"]
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("glove") / "glove.txt"
    lines = [" ".join([word, *map(str, rng.normal(size=16).round(3))]) for word in words]
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="session")
def teacher_folder(tmp_path_factory):
    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("dinov2")
    save_file(Dinov2(224).state_dict(), folder / "model.safetensors")
    return folder


@pytest.fixture
def teacher(teacher_folder, monkeypatch):
    monkeypatch.setenv("TILESCRIBE_DINOV2", str(teacher_folder))


@pytest.fixture
def small_siglip(monkeypatch):
    """SigLIP 2 with no transformer blocks, and the same random weights at each load."""

    def load(tower):
        generator = torch.Generator().manual_seed(0)
        for weight in (weight for weight in tower.parameters() if weight.ndim > 1):
            weight.normal_(0, 0.03, generator=generator)

    monkeypatch.setattr(siglip, "DEPTH", 0)
    monkeypatch.setattr(siglip.Siglip2, "load_pretrained", load)


@pytest.fixture
def dataset(tmp_path):
    """Laid out like RSICD: 12 to train on, 2 to tune on and 4 to score."""
    (tmp_path / "rsicd" / "images").mkdir(parents=True)
    images = []
    for number in range(18):
        name, tint = (("river", (0.2, 0.3, 1)), ("forest", (0.2, 1, 0.2)))[number % 2]
        tinted(tint, number).save(file := tmp_path / "rsicd" / "images" / f"{name}_{number}.png")
        split = "train" if number < 14 else "test"
        images.append({"filename": file.name, "split": split, "sentences": [{"raw": SAID[name]}]})
    (tmp_path / "rsicd" / "dataset.json").write_text(json.dumps({"images": images}))
    return tmp_path / "rsicd"


@pytest.fixture
def figures(monkeypatch):
    """Every saved figure by its file's name, as all the text that it shows."""
    from matplotlib.figure import Figure
    from matplotlib.text import Text

    shown, savefig = {}, Figure.savefig

    def save(figure, path, **options):
        savefig(figure, path, **options)
        shown[path.name] = "\n".join(text.get_text() for text in figure.findobj(Text))

    monkeypatch.setattr(Figure, "savefig", save)
    return shown
