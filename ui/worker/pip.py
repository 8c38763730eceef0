"""Runs the steps of an install, and explains one that fails."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from qgis.core import QgsFeedback

from ...core.errors import WorkerError
from ..text import tr
from .processes import run

RESUMING_PIP = "pip>=25.2"  # It resumes a download that breaks off.
Log = Callable[[str], None]


def pip_install(python: Path, arguments: Sequence[str], feedback: QgsFeedback, log: Log) -> None:
    """Run pip, which checks each download against the hash that its index gives."""
    quiet = ["--disable-pip-version-check", "--no-input", "--progress-bar=off"]
    # Compiled files would have the longest paths, and Windows allows 260 characters by default.
    options = ["--prefer-binary", "--no-user", "--no-compile", "--no-warn-script-location", *quiet]
    step([python, "-I", "-X", "utf8", "-m", "pip", "install", *options, *arguments], feedback, log)


def step(command: Sequence[str | Path], feedback: QgsFeedback, log: Log) -> None:
    """Run a program, and log its output. Raises `WorkerError` if it fails."""
    status, lines = run(command, feedback, log)
    if not status:
        return
    errors = [line for line in lines if line.upper().startswith("ERROR")] or lines
    if any("Long Path" in line for line in lines):
        message = tr(
            "Set-up failed ({cause}). Switch on Windows' long paths, or use a QGIS profile in a "
            "folder with a shorter path."
        )
    else:
        message = tr(
            "Set-up failed ({cause}). Check the network, QGIS's proxy and the disk's free space, "
            "or install from a folder of wheels."
        )
    raise WorkerError(message.format(cause=errors[-1] if errors else f"status {status}"))
