"""Small questions about files, and their permissions."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from .errors import StoreError

Stamp = list[tuple[int, int]]  # The time and size of a file, and of its write-ahead log.


def files_in(folder: Path) -> Iterator[Path]:
    """Yield the files and the links in a folder and its subfolders."""
    return (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())


def has_content(path: Path) -> bool:
    """Tell whether `path` is a file that holds some bytes, or a folder that holds some file."""
    if path.is_dir():
        return bool(next(files_in(path), None))
    return path.exists() and path.stat().st_size > 0


def is_same_file(path: Path, other: str | Path) -> bool:
    """Tell whether two names lead to one file, as through a link or in another letter case."""
    try:
        return path.samefile(other)
    except OSError:  # One is missing, or is a URL.
        return False


def check_writable(path: Path) -> None:
    """Raise `StoreError` if `path` could not be created or replaced."""
    if not path.parent.is_dir():
        raise StoreError(f"There is no folder {path.parent}. Create it, or choose another output.")
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise StoreError(f"{path} is a device or a pipe. Choose a file as the output.")
    if not all(os.access(part, os.W_OK) for part in (path, path.parent) if part.exists()):
        raise StoreError(f"{path} is not writable. Choose an output in a folder of your own.")


def stamp_of(path: Path) -> Stamp:
    """Return what changes whenever a database is written to."""
    stamp = []
    for file in (path, Path(f"{path}-wal")):  # SQLite commits to the log while QGIS is editing.
        with suppress(OSError):
            if (status := file.stat()).st_size:
                stamp.append((status.st_mtime_ns, status.st_size))
    return stamp


def copy_permissions(old: Path, new: Path) -> None:
    """Give `new` the owners, mode and access list of `old`, as far as the system allows."""
    status = old.stat()
    for owners in [(-1, status.st_gid), (status.st_uid, -1)] if os.name == "posix" else []:
        with suppress(OSError):
            os.chown(new, *owners)
    with suppress(PermissionError):  # Some file systems, such as FAT, keep none.
        shutil.copystat(old, new)
        os.utime(new)
