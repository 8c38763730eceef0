"""`tilescribe report`: draws figures of the data, of captions and of training."""

from __future__ import annotations

from pathlib import Path

import click

from .training_options import (
    checkpoints_option,
    data_option,
    output_option,
    split_option,
    train_extra,
)


@click.command()
@data_option
@split_option
@output_option
@click.option("--model", "models", multiple=True, help="A model for the sheet. Give any number.")
@checkpoints_option
def report(
    data: Path, split: str, output: Path, models: tuple[str, ...], checkpoints: Path | None
) -> None:
    """Draw each data set's splits, a sheet of the models' captions, and any training curves."""
    with train_extra():
        from ..training.evaluation.report import write_report

        for path in write_report(data, split, output, models, checkpoints):
            click.echo(path)
