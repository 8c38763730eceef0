"""What the commands that need the `train` extra share: options, notices and a missing library."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import click

from ..core.errors import TrainingError
from . import options
from .terminal import print_notice

Command = TypeVar("Command", bound=Callable[..., object])

data_option = click.option(
    "--data", type=options.PATH, required=True, help="A data set's folder, JSON or CSV; or several."
)
checkpoints_option = click.option(
    "--checkpoints", type=options.PATH, help="The folder of checkpoints, logs and cached features."
)
split_option = click.option("--split", required=True, help="train, tune, val or test.")
output_option = click.option("-o", "--output", type=options.PATH, required=True, help="A folder.")
download_option = click.option(
    "--download", is_flag=True, help="Fetch what SPICE and BERTScore need."
)
skip_option = click.option(
    "--skip",
    multiple=True,
    type=click.Choice(["METEOR", "SPICE", "BERTScore"], case_sensitive=False),
    help="Leave out a slow metric.",
)


def glove_option(*, required: bool) -> Callable[[Command], Command]:
    """Build the option for word vectors, from a file or from gensim's downloader."""
    about = "A GloVe text file, or gensim's name for one, such as glove-wiki-gigaword-300."
    return click.option("--glove", required=required, help=about)


@contextmanager
def train_extra() -> Iterator[None]:
    """Turn a missing library into an error that says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise TrainingError(
            f'This needs {error.name}. In TileScribe\'s folder, run: pip install ".[train]"'
        ) from error


def notice(text: str) -> None:
    """Print a line to standard error."""
    print_notice(text)
