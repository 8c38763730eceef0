"""Files."""

from __future__ import annotations

from pathlib import Path


def is_same_file(path: Path, other: str | Path) -> bool:
    """Whether two names lead to one file, as through a link or in another letter case."""
    try:
        return path.samefile(other)
    except OSError:  # One is missing, or is a URL.
        return False
