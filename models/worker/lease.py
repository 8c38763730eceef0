"""Keeps an environment from being deleted while any process, of any QGIS, works in it."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl

CONFIG_FILE = "pyvenv.cfg"  # Every virtual environment has it, and none starts without.


@contextmanager
def leased(environment: Path) -> Iterator[None]:
    """Mark an environment as in use. On Windows, an open file is mark enough. A kill ends it."""
    with ExitStack() as stack:
        with suppress(OSError):  # It is no virtual environment, or its file system has no locks.
            file = stack.enter_context((environment / CONFIG_FILE).open("rb"))
            if sys.platform != "win32":
                fcntl.flock(file, fcntl.LOCK_SH)
        yield


def retire(environment: Path) -> bool:
    """Put an environment out of use, unless it is leased. Tell whether it may now be deleted."""
    config = environment / CONFIG_FILE
    try:
        if sys.platform != "win32":
            with config.open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        config.unlink()
    except OSError as error:
        return not isinstance(error, (BlockingIOError, PermissionError))
    return True
