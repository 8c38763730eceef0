"""The `tilescribe` command. Results go to standard output, and all else to standard error."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence

import click

from ..core.addresses import redact
from ..core.errors import TileScribeError
from .caption import caption
from .describe import describe
from .evaluate import evaluate
from .export import export
from .report import report
from .reproduce import reproduce
from .search import search
from .train import train


@click.group(commands=[caption, describe, search, export, train, evaluate, reproduce, report])
@click.version_option(package_name="tilescribe")
def tilescribe() -> None:
    """Make imagery searchable in words."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Bad input gives one line and a status that is not zero."""
    try:
        return tilescribe.main(arguments, "tilescribe", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "tilescribe"
        return _fail(f"{redact(error.format_message())} See {command} --help.", error.exit_code)
    except click.Abort:
        return _fail("Stopped. Finished work is kept, and the run can be resumed.", 130)
    except TileScribeError as error:
        return _fail(str(error))
    except OSError as error:
        cause = (
            f"{os.fspath(error.filename or 'A file')} cannot be used ({error.strerror or error})"
        )
        return _fail(f"{cause}. Check the path, its permissions and the disk's free space.")


def _fail(message: str, status: int = 1) -> int:
    print(f"Error: {' '.join(message.splitlines())}", file=sys.stderr)
    return status
