"""The commands that measure models: `evaluate`, `reproduce` and `report`."""

from __future__ import annotations

import json
from pathlib import Path

import click

from ..models.folder import ModelFolder
from ..models.inference.captioner import LocalCaptioner
from . import options
from .training import checkpoints_option, data_option, glove_option, train_extra

_split = click.option("--split", required=True, help="train, tune, val or test.")
_output = click.option("-o", "--output", type=options.PATH, required=True, help="A folder.")
_download = click.option("--download", is_flag=True, help="Fetch what SPICE and BERTScore need.")
_skip = click.option(
    "--skip",
    multiple=True,
    type=click.Choice(["METEOR", "SPICE", "BERTScore"], case_sensitive=False),
    help="Leave out a slow metric.",
)


@click.command()
@options.model
@data_option
@_split
@_download
@_skip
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
        from ..training.evaluate import evaluate as run
    folder = ModelFolder.find(model)
    captioner = LocalCaptioner(folder, runtime, device)
    for scores in run(folder, captioner, data, split, download=download, skip=skip):
        click.echo(json.dumps(scores))
    click.echo(f"Captioned with {captioner.device}.", err=True)


@click.command()
@click.argument("study")
@data_option
@glove_option(required=True)
@_output
@checkpoints_option
@click.option("--full", is_flag=True, help="Use the paper's own recipe, with EfficientNet-B5.")
@_download
@_skip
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
        from ..training.datasets import read_examples
        from ..training.reproduce import Reproduction
        from ..training.study import read_study
        from ..training.train import choose_device
        from ..training.words import WordVectors

        rows, device = read_study(study, full=full), choose_device(device)
        inputs, work = (read_examples(data), WordVectors.find(glove)), output / "checkpoints"
        job = Reproduction(*inputs, output, checkpoints or work, device, download, skip)
        click.echo(job.run(Path(study).stem, rows, lambda text: click.echo(text, err=True)))


@click.command()
@data_option
@_split
@_output
@click.option("--model", "models", multiple=True, help="A model for the sheet. Give any number.")
@checkpoints_option
def report(
    data: Path, split: str, output: Path, models: tuple[str, ...], checkpoints: Path | None
) -> None:
    """Draw each data set's splits, a sheet of the models' captions, and any training curves."""
    with train_extra():
        from ..training.report import write_report

        for path in write_report(data, split, output, models, checkpoints):
            click.echo(path)
