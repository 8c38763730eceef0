"""From a recipe and data to a model folder."""

from __future__ import annotations

from pathlib import Path

from ..core.errors import TrainingError
from ..models.folder import ModelFolder
from ..models.runtime_torch import available_devices
from .calibration import calibrate
from .corpus import Corpus
from .datasets import read_examples
from .publish import write_model
from .recipe import Recipe
from .trainer import run_stages
from .words import WordVectors


def train(
    recipe: Recipe,
    data: Path,
    glove: Path,
    output: Path,
    *,
    checkpoints: Path | None = None,
    device: str = "auto",
) -> ModelFolder:
    """Train on the `train` splits under `data`. Called again, it goes on where it stopped."""
    devices = available_devices()
    if device not in ("auto", *devices):
        raise TrainingError(f"PyTorch finds no {device} device. Choose {' or '.join(devices)}.")
    examples = read_examples(data)
    training = [example for example in examples if example.split == "train"]
    if not training:
        raise TrainingError(f'No image under {data} is in the split "train". Mark some as that.')
    vectors = WordVectors.read(glove)
    corpus = Corpus(training, vectors, recipe, devices[0] if device == "auto" else device)
    output.mkdir(parents=True, exist_ok=True)
    trained = run_stages(recipe, corpus, checkpoints or output / "checkpoints")
    model = write_model(trained, vectors.words, output)
    return calibrate(
        model, [example for example in examples if example.split == "tune"], recipe.close_ups
    )
