"""From a recipe and data to a model folder."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..core.errors import TrainingError
from ..models.folder import MEMORY_FILE, SPEC_FILE, ModelFolder
from ..models.network.decoder import NeuralDecoder
from .calibration.calibrate import calibrate
from .calibration.unfamiliar import fit_probes
from .data.datasets import read_examples
from .data.examples import NOT_GROUND, Example
from .data.word_vectors import WordVectors
from .optim.device import train_on
from .publish import write_model
from .recipe import Recipe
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
    examples = read_examples(data)
    vectors = WordVectors.find(glove) if glove else None
    work = checkpoints or output / "checkpoints"
    if recipe.base:
        lesson = partial(teach, recipe, examples, output, glove=vectors, checkpoints=work)
        model = train_on(device, lambda chosen: lesson(device=chosen), notice)
        notice(describe_additions(model, recipe.base))
        return model
    if vectors is None:
        raise TrainingError("A new model needs word vectors. Give --glove, or use recipe finetune.")
    if not (recipe.decoder.runs and recipe.heads.runs):
        raise TrainingError(
            "The recipe leaves the decoder or the heads untrained. Give both steps."
        )
    trainer = partial(trainer_class(recipe), recipe, examples, vectors, work)
    not_ground = [e for e in examples if (e.dataset, e.split) == (NOT_GROUND, "train")]
    return train_on(device, lambda chosen: train_into(trainer(chosen), output, not_ground), notice)


def trainer_class(recipe: Recipe) -> type[Trainer]:
    """Return the trainer that a recipe needs. `paper/` is imported only if the recipe uses it."""
    if recipe.uses_paper_methods:
        from .paper.trainer import PaperTrainer

        return PaperTrainer
    return Trainer


def train_into(trainer: Trainer, output: Path, not_ground: Sequence[Example] = ()) -> ModelFolder:
    """Run the stages, calibrate the model on the `tune` split, and write it."""
    trainer.run()
    network, frozen, corpus = trainer.network, trainer.frozen, trainer.corpus
    tune = [example for example in trainer.examples if example.split == "tune"]
    spec = calibrate(network, trainer.spec, frozen, tune)
    probes = fit_probes(network, frozen, corpus.examples, tune, not_ground)
    output.mkdir(parents=True, exist_ok=True)
    if isinstance(network.decoder, NeuralDecoder):
        ReplayMemory.of(trainer.train.views, corpus.main_things).save(output / MEMORY_FILE)
    return write_model(spec, network, trainer.query_table, probes, output)
