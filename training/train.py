"""From a recipe and data to a model folder."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ..core.errors import TrainingError
from ..models.folder import MEMORY_FILE, SPEC_FILE, ModelFolder
from ..models.network.decoder import NeuralDecoder
from .calibration.calibrate import calibrate
from .data.datasets import read_examples
from .data.word_vectors import WordVectors
from .optim.device import choose_device
from .publish import write_model
from .recipe import Recipe
from .stages.query_table import build_query_table
from .stages.trainer import Trainer
from .teaching.new_words import describe_additions
from .teaching.replay import ReplayMemory
from .teaching.teach import teach


def train(  # noqa: PLR0913
    recipe_name: str,
    data: Path,
    output: Path,
    *,
    glove: Path | str | None = None,
    base: str | None = None,
    checkpoints: Path | None = None,
    overwrite: bool = False,
    device: str = "auto",
    notice: Callable[[str], None] = lambda _: None,
) -> ModelFolder:
    """Train a new model, or teach the model `base`, on the `train` splits under `data`.

    `recipe_name` is a bundled recipe or a TOML file. A second call resumes from the checkpoints.
    """
    if (output / SPEC_FILE).exists() and not overwrite:
        raise TrainingError(f"{output} holds a finished model. Add --overwrite, or choose another.")
    recipe = Recipe.find(recipe_name)
    recipe = replace(recipe, base=base) if base else recipe
    device, examples = choose_device(device), read_examples(data)
    vectors = WordVectors.find(glove) if glove else None
    work = checkpoints or output / "checkpoints"
    if recipe.base:
        model = teach(recipe, examples, output, glove=vectors, checkpoints=work, device=device)
        notice(describe_additions(model, recipe.base))
        return model
    if vectors is None:
        raise TrainingError("A new model needs word vectors. Give --glove, or use recipe finetune.")
    if not (recipe.decoder.runs and recipe.heads.runs):
        raise TrainingError(
            "The recipe leaves the decoder or the heads untrained. Give both steps."
        )
    trainer = trainer_class(recipe)(recipe, examples, vectors, work, device)
    output.mkdir(parents=True, exist_ok=True)
    tune = [example for example in trainer.examples if example.split == "tune"]
    return calibrate(train_into(trainer, output), tune)


def trainer_class(recipe: Recipe) -> type[Trainer]:
    """Return the trainer that a recipe needs. `paper/` is imported only if the recipe uses it."""
    if recipe.uses_paper_methods:
        from .paper.trainer import PaperTrainer

        return PaperTrainer
    return Trainer


def train_into(trainer: Trainer, output: Path) -> ModelFolder:
    """Run the stages, and write a model whose confidence is not yet calibrated."""
    trainer.run()
    table = build_query_table(trainer.towers, trainer.corpus)
    if isinstance(trainer.network.decoder, NeuralDecoder):
        ReplayMemory.of(trainer.train.views, trainer.corpus.scene).save(output / MEMORY_FILE)
    return write_model(trainer.spec, trainer.network, table, output)
