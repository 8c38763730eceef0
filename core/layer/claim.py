"""Keeps two jobs from writing one output, in this process or in any other."""

from __future__ import annotations

import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ..errors import StoreError
from .store import cannot_create, is_locked


def hidden_beside(path: Path, suffix: str) -> Path:
    """Return a short hidden name, which is always the same for `path`."""
    return path.with_name(f".tilescribe-{zlib.crc32(os.fsencode(path.name.lower())):08x}{suffix}")


@contextmanager
def claim(path: Path) -> Iterator[None]:
    """Hold `path` for one job, or raise `StoreError` at once if another holds it.

    The lock is SQLite's, on an empty file beside it. So it works on every system, and a kill
    releases it.
    """
    file = hidden_beside(path, ".lock")
    try:
        file.touch()
        status, lock = file.stat(), sqlite3.connect(file, 0, isolation_level=None)
    except (OSError, sqlite3.Error) as error:
        raise cannot_create(path, getattr(error, "strerror", None) or str(error)) from error
    with closing(lock):
        # The job that held it may have just ended, and removed the file that we opened.
        if not (_acquire(lock) and file.exists() and os.path.samestat(status, file.stat())):
            raise StoreError(
                f"Another TileScribe job is writing {path.name}. Wait for it to end, or stop it."
            )
        try:
            yield
        finally:
            if os.name == "nt":  # Windows removes no file that is open.
                lock.close()
            with suppress(OSError):
                file.unlink()


def _acquire(lock: sqlite3.Connection) -> bool:
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        return not is_locked(str(error))  # A file system without locks is no reason to refuse.
    return True
