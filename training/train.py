"""From a recipe and data to a model folder."""

from __future__ import annotations

from pathlib import Path

from ..core.errors import TrainingError
from ..models.folder import MEMORY_FILE, ModelFolder
from ..models.inference.runtime_torch import available_devices
from ..models.network.decoder import NeuralDecoder
from .calibration import calibrate
from .datasets import read_examples
from .finetune import finetune
from .heads_stage import query_table
from .memory import Memory
from .publish import write_model
from .recipe import Recipe
from .trainer import Trainer
from .words import WordVectors


def train(
    recipe: Recipe,
    data: Path,
    glove: Path | str | None,
    output: Path,
    *,
    checkpoints: Path | None = None,
    device: str = "auto",
) -> ModelFolder:
    """Train on the `train` splits under `data`. Called again, it goes on where it stopped."""
    device, examples = choose_device(device), read_examples(data)
    vectors, work = (
        WordVectors.find(glove) if glove else None,
        checkpoints or output / "checkpoints",
    )
    if recipe.base:
        return finetune(recipe, examples, output, glove=vectors, checkpoints=work, device=device)
    if vectors is None:
        raise TrainingError("A new model needs word vectors. Give --glove, or use recipe finetune.")
    if not (recipe.decoder.runs and recipe.heads.runs):
        raise TrainingError(
            "The recipe leaves the decoder or the heads untrained. Give both steps."
        )
    trainer = Trainer(recipe, examples, vectors, work, device)
    output.mkdir(parents=True, exist_ok=True)
    tune = [example for example in trainer.examples if example.split == "tune"]
    return calibrate(train_into(trainer, output), tune)


def train_into(trainer: Trainer, output: Path) -> ModelFolder:
    """Run the stages, and write a model whose confidence is not yet calibrated."""
    trainer.run()
    table = query_table(trainer.towers, trainer.corpus)
    if isinstance(trainer.network.decoder, NeuralDecoder):
        Memory.of(trainer.train).save(output / MEMORY_FILE)
    return write_model(trainer.spec, trainer.network, table, output)


def what_is_new(model: ModelFolder, base: str) -> str:
    """A sentence on what fine-tuning added to the model `base`."""
    before, after = ModelFolder.find(base).spec, model.spec
    kinds = ", ".join(scene.name for scene in after.scenes[len(before.scenes) :])
    words = ", ".join(after.vocabulary[len(before.vocabulary) :])
    return f"New kinds of scene: {kinds or 'none'}. New words: {words or 'none'}."


def choose_device(device: str) -> str:
    """The device that "auto" stands for, or `device` if PyTorch has it."""
    devices = available_devices()
    if device not in ("auto", *devices):
        raise TrainingError(f"PyTorch finds no {device} device. Choose {' or '.join(devices)}.")
    return devices[0] if device == "auto" else device
