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
@click.option(
    "--condition",
    type=click.Choice(["grey", "dark", "hazy", "blurred", "half", "twice"]),
    help="Score altered copies. The last two change the resolution.",
)
@click.option("--queries", type=options.PATH, help="Score search alone, by this file's queries.")
@click.option("--collect", is_flag=True, help="Score collections alone, on all the tagged tiles.")
@click.option("--clip-s", is_flag=True, help="Add CLIP-S, by all of SigLIP 2: a 1.5 GB download.")
@download_option
@skip_option
@options.runtime
@options.device
def evaluate(  # noqa: PLR0913
    *,
    model: str,
    data: Path,
    split: str,
    condition: str | None,
    queries: Path | None,
    collect: bool,
    clip_s: bool,
    download: bool,
    skip: tuple[str, ...],
    runtime: str | None,
    device: str,
) -> None:
    """Score a model's captions and search, and print a line of JSON for each data set."""
    if queries and (condition or clip_s):
        raise click.UsageError("--queries goes with neither --condition nor --clip-s.")
    if collect and (queries or condition or clip_s):
        raise click.UsageError("--collect goes with none of --queries, --condition and --clip-s.")
    with train_extra():
        from ..training.evaluation.collecting import evaluate_collecting
        from ..training.evaluation.evaluate import evaluate as run
        from ..training.evaluation.queries import evaluate_queries

        if collect:
            for scores in evaluate_collecting(model, data, split):
                click.echo(json.dumps(scores))
            return
        if queries:
            click.echo(json.dumps(evaluate_queries(model, data, split, queries)))
            return
        for scores in run(
            model,
            data,
            split,
            condition=condition,
            clip_s=clip_s,
            runtime=runtime,
            device=device,
            download=download,
            skip=skip,
            notice=notice,
        ):
            click.echo(json.dumps(scores))
