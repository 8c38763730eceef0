"""The `tilescribe` command. Results go to standard output, and all else to standard error."""

from __future__ import annotations

import os
import signal
import traceback
from collections.abc import Sequence

import click

from ..core.errors import first_line, foreseen
from .caption import caption
from .check import check
from .collect import collect
from .compare import compare
from .confirm import confirm
from .describe import describe
from .doctor import doctor
from .evaluate import evaluate
from .export import export
from .report import report
from .reproduce import reproduce
from .search import search
from .summarize import summarize
from .terminal import guarded_streams, print_notice
from .train import train

TRACEBACK_VARIABLE = "TILESCRIBE_TRACEBACK"


@click.group(
    commands=[
        caption,
        describe,
        search,
        confirm,
        collect,
        export,
        summarize,
        check,
        compare,
        train,
        evaluate,
        reproduce,
        report,
        doctor,
    ]
)
@click.version_option(package_name="tilescribe")
def tilescribe() -> None:
    """Make imagery searchable in words."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. Bad input gives one line and a status that is not zero."""
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)  # Clean up as on Ctrl+C.
    try:
        with guarded_streams():
            return _run(arguments)
    finally:
        signal.signal(signal.SIGTERM, earlier or signal.SIG_DFL)


def _run(arguments: Sequence[str] | None) -> int:
    try:
        return tilescribe.main(arguments, "tilescribe", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "tilescribe"
        return _fail(f"{error.format_message()} See {command} --help.", error.exit_code)
    except click.Abort as stop:
        outcome = str(stop) or "Finished work is kept, and the run can be resumed."
        return _fail(f"Stopped. {outcome}", 130)
    except Exception as error:
        if os.environ.get(TRACEBACK_VARIABLE):
            traceback.print_exc()
        unforeseen = (
            f"Something unforeseen went wrong ({first_line(error)}). "
            f"Run it again with {TRACEBACK_VARIABLE}=1, and report what that prints."
        )
        return _fail(str(foreseen(error) or unforeseen))


def _fail(message: str, status: int = 1) -> int:
    print_notice(f"Error: {message}")
    return status
