"""`tilescribe reproduce`: trains and scores the rows of one of the paper's tables."""

from __future__ import annotations

from pathlib import Path

import click

from . import options
from .training_options import (
    checkpoints_option,
    data_option,
    download_option,
    glove_option,
    notice,
    output_option,
    skip_option,
    train_extra,
)


@click.command()
@click.argument("study")
@data_option
@glove_option(required=True)
@output_option
@checkpoints_option
@click.option("--full", is_flag=True, help="Use the paper's own recipe, with EfficientNet-B5.")
@download_option
@skip_option
@options.device
def reproduce(  # noqa: PLR0913
    *,
    study: str,
    data: Path,
    glove: str,
    output: Path,
    checkpoints: Path | None,
    full: bool,
    download: bool,
    skip: tuple[str, ...],
    device: str,
) -> None:
    """Train and score each row of STUDY: table2, table3, families or a file. It resumes."""
    with train_extra():
        from ..training.paper.reproduce import reproduce as run

        tables = run(
            study,
            data,
            glove,
            output,
            checkpoints=checkpoints,
            full=full,
            download=download,
            skip=skip,
            device=device,
            notice=notice,
        )
        click.echo(tables)
