"""`tilescribe doctor`."""

from __future__ import annotations

import click

from ..api.doctor import doctor as diagnose
from . import options
from .terminal import print_result


@click.command()
@options.model
@options.runtime
@options.device
def doctor(model: str, runtime: str | None, device: str) -> int:
    """Try the model here, and print a report that is safe to paste into a bug report."""
    diagnosis = diagnose(model=model, runtime=runtime, device=device)
    for line in diagnosis.text.splitlines():
        print_result(line)
    return 0 if diagnosis.works else 1
