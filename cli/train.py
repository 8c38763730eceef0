"""`tilescribe train`: trains a new model, or teaches a finished one."""

from __future__ import annotations

from pathlib import Path

import click

from . import options
from .training_options import (
    checkpoints_option,
    data_option,
    glove_option,
    notice,
    train_extra,
)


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
    with train_extra():
        from ..training.train import train as run

        model = run(
            recipe,
            data,
            output,
            glove=glove,
            base=base,
            checkpoints=checkpoints,
            overwrite=overwrite,
            device=device,
            notice=notice,
        )
        click.echo(model.path)
