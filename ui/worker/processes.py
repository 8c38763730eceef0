"""Starts another Python, free of the variables that belong to QGIS's own."""

from __future__ import annotations

import os
import subprocess  # nosec B404
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from qgis.core import QgsFeedback

from ...core.addresses import redact
from ...core.errors import Cancelled, WorkerError
from ..text import tr
from .network import proxy_variables
from .socks import without_socks

POLL_SECONDS = 0.05
_QGIS_VARIABLES = ("PYTHON", "PROJ_", "GDAL_", "LD_LIBRARY_PATH", "DYLD_", "__PYVENV")


def spawn(
    command: Sequence[str | Path], variables: Mapping[str, str] | None = None, **pipes: Any
) -> subprocess.Popen[bytes]:
    """Start a program with no shell and no console window."""
    kept = {
        name: value for name, value in os.environ.items() if not name.startswith(_QGIS_VARIABLES)
    }
    try:
        return subprocess.Popen(  # nosec B603
            [str(part) for part in command],
            env={**kept, **proxy_variables(), **(variables or {})},
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            start_new_session=True,
            **pipes,
        )
    except OSError as error:
        message = tr("{python} cannot be started ({cause}). Set up the worker again.")
        raise WorkerError(message.format(python=command[0], cause=error.strerror)) from error


def stop(process: subprocess.Popen[bytes]) -> None:
    """End a program that `spawn` started, with any that it started in turn."""
    if process.poll() is None:
        with suppress(OSError):
            if hasattr(os, "killpg"):
                os.killpg(process.pid, 9)
            process.kill()
    process.wait()


def run(
    command: Sequence[str | Path],
    feedback: QgsFeedback,
    on_line: Callable[[str], None] = lambda _: None,
    variables: Mapping[str, str] | None = None,
) -> tuple[int, list[str]]:
    """Run a program to its end or until cancelled. Returns its status and its last lines."""
    with without_socks(os.environ | proxy_variables()) as relays:
        pipes = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        return _follow(spawn(command, {**relays, **(variables or {})}, **pipes), feedback, on_line)


def _follow(
    process: subprocess.Popen[bytes], feedback: QgsFeedback, on_line: Callable[[str], None]
) -> tuple[int, list[str]]:
    lines: deque[str] = deque(maxlen=40)

    def read(output: IO[bytes]) -> None:
        with output:
            for raw in output:
                if line := redact(raw.decode(errors="replace").strip()):
                    lines.append(line)
                    on_line(line)

    reader = threading.Thread(target=read, args=[process.stdout], daemon=True)
    reader.start()
    try:
        while reader.is_alive() or process.poll() is None:
            if feedback.isCanceled():
                raise Cancelled
            reader.join(POLL_SECONDS)
    finally:
        stop(process)
    return process.returncode, list(lines)
