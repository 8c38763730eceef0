"""SQL that has SQLite join a block of a column into one value.

That takes half the time of fetching its rows, and leaves Python free meanwhile.
"""

from __future__ import annotations

import sqlite3

import numpy as np

# Older versions end a joined value at its first zero byte, so they join hexadecimal.
JOINS_BYTES = sqlite3.sqlite_version_info >= (3, 38)


def joined_integers(expression: str) -> str:
    """Return the aggregate whose result `to_integers` reads."""
    return f"group_concat({expression}, ' ')"


def to_integers(joined: str | None) -> np.ndarray:
    """Read what `joined_integers` gave."""
    return np.fromstring(joined or "", np.int64, sep=" ")


def joined_lines(column: str) -> str:
    """Return the aggregate that puts a line break between the rows' texts."""
    return f"group_concat(coalesce({column}, ''), char(10))"


def joined_bytes(column: str, size: int) -> str:
    """Return the aggregate whose result `to_rows` reads. A value of another size gives zeros."""
    fits = f"typeof({column}) = 'blob' AND length({column}) = {size}"
    value = f"CASE WHEN {fits} THEN {column} ELSE zeroblob({size}) END"
    if JOINS_BYTES:
        return f"CAST(group_concat({value}, '') AS BLOB)"
    return f"group_concat(hex({value}), '')"


def to_rows(joined: bytes | str | None, count: int) -> np.ndarray:
    """Read what `joined_bytes` gave, as `count` rows of bytes."""
    packed = bytes.fromhex(joined) if isinstance(joined, str) else joined or b""
    return np.frombuffer(packed, np.uint8).reshape(count, len(packed) // max(count, 1))
