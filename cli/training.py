"""The commands that need the `train` extra: `train` and `evaluate`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from ..core.errors import TrainingError
from ..models.captioner import LocalCaptioner
from ..models.folder import SPEC_FILE, ModelFolder
from . import options

_data = click.option(
    "--data", type=options.PATH, required=True, help="The folder of a data set, or of several."
)


@click.command()
@click.argument("recipe")
@_data
@click.option("--glove", type=options.PATH, required=True, help="Word vectors, as GloVe text.")
@click.option("-o", "--output", type=options.PATH, required=True, help="The model folder to write.")
@click.option("--checkpoints", type=options.PATH, help="By default, checkpoints/ in the output.")
@click.option("--overwrite", is_flag=True, help="Replace a finished model in the output.")
@options.device
def train(
    *,
    recipe: str,
    data: Path,
    glove: Path,
    output: Path,
    checkpoints: Path | None,
    overwrite: bool,
    device: str,
) -> None:
    """Train a model by RECIPE, a name or a TOML file. Run it again to resume."""
    if (output / SPEC_FILE).exists() and not overwrite:
        raise TrainingError(f"{output} holds a finished model. Add --overwrite, or choose another.")
    with _train_extra():
        from ..training.recipe import Recipe
        from ..training.train import train as run
    model = run(Recipe.find(recipe), data, glove, output, checkpoints=checkpoints, device=device)
    click.echo(model.path)


@click.command()
@options.model
@_data
@click.option("--split", required=True, help="train, tune, val or test.")
@options.runtime
@options.device
def evaluate(model: str, data: Path, split: str, runtime: str | None, device: str) -> None:
    """Score a model's captions and search, and print a line of JSON for each data set."""
    with _train_extra():
        from ..training.evaluate import evaluate as run
    folder = ModelFolder.find(model)
    captioner = LocalCaptioner(folder, runtime, device)
    for scores in run(folder, captioner, data, split):
        click.echo(json.dumps(scores))
    click.echo(f"Captioned with {captioner.device}.", err=True)


@contextmanager
def _train_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise TrainingError(
            f'This needs {error.name}. In TileScribe\'s folder, run: pip install ".[train]"'
        ) from error
