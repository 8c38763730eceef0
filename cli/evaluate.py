"""`tilescribe evaluate`: scores a model on a split."""

from __future__ import annotations

import json
from pathlib import Path

import click

from . import options
from .training_options import (
    data_option,
    download_option,
    notice,
    skip_option,
    split_option,
    train_extra,
)


@click.command()
@options.model
@data_option
@split_option
@download_option
@skip_option
@options.runtime
@options.device
def evaluate(
    *,
    model: str,
    data: Path,
    split: str,
    download: bool,
    skip: tuple[str, ...],
    runtime: str | None,
    device: str,
) -> None:
    """Score a model's captions and search, and print a line of JSON for each data set."""
    with train_extra():
        from ..training.evaluation.evaluate import evaluate as run

        for scores in run(
            model,
            data,
            split,
            runtime=runtime,
            device=device,
            download=download,
            skip=skip,
            notice=notice,
        ):
            click.echo(json.dumps(scores))
