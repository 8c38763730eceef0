"""The `train` command, and what it shares with the others that need the `train` extra."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from ..core.errors import TrainingError
from ..models.folder import SPEC_FILE
from . import options

data_option = click.option(
    "--data", type=options.PATH, required=True, help="A data set's folder, JSON or CSV; or several."
)
checkpoints_option = click.option(
    "--checkpoints", type=options.PATH, help="The folder of checkpoints, logs and cached features."
)


def glove_option(*, required: bool) -> Callable[[Any], Any]:
    """Word vectors, from a file or from gensim's downloader."""
    about = "A GloVe text file, or gensim's name for one, such as glove-wiki-gigaword-300."
    return click.option("--glove", required=required, help=about)


@click.command()
@click.argument("recipe")
@data_option
@glove_option(required=False)
@click.option("--base", help="With the recipe finetune: the model to start from.")
@click.option("-o", "--output", type=options.PATH, required=True, help="The model folder to write.")
@checkpoints_option
@click.option("--overwrite", is_flag=True, help="Replace a finished model in the output.")
@options.device
def train(
    *,
    recipe: str,
    data: Path,
    glove: str | None,
    base: str | None,
    output: Path,
    checkpoints: Path | None,
    overwrite: bool,
    device: str,
) -> None:
    """Train a model by RECIPE, a name or a TOML file. Run it again to resume.

    The recipe finetune teaches a finished model your own images, and needs no --glove.
    """
    if (output / SPEC_FILE).exists() and not overwrite:
        raise TrainingError(f"{output} holds a finished model. Add --overwrite, or choose another.")
    with train_extra():
        from ..training.recipe import Recipe
        from ..training.train import train as run
        from ..training.train import what_is_new

        chosen = Recipe.find(recipe)
        chosen = replace(chosen, base=base) if base else chosen
        model = run(chosen, data, glove, output, checkpoints=checkpoints, device=device)
    if chosen.base:
        click.echo(what_is_new(model, chosen.base), err=True)
    click.echo(model.path)


@contextmanager
def train_extra() -> Iterator[None]:
    """Explain a library that is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise TrainingError(
            f'This needs {error.name}. In TileScribe\'s folder, run: pip install ".[train]"'
        ) from error
