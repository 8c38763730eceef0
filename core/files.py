"""Small questions about files."""

from __future__ import annotations

import os
from pathlib import Path

from .errors import StoreError


def has_content(path: Path) -> bool:
    """Tell whether `path` is a file that holds some bytes, or a folder that holds some file."""
    if path.is_dir():
        return any(file.is_file() for file in path.rglob("*"))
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
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise StoreError(f"{path} is not writable. Choose an output in a folder of your own.")
