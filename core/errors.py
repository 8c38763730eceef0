"""Faults that a user can put right. Each message is a line that names the cause and the remedy."""

from __future__ import annotations

import os

from .addresses import redact

WINDOWS_PATH = 247  # Characters in a folder's path, unless long paths are enabled.
MAX_QUOTED = 200  # Characters of a user's text in a message.


class TileScribeError(Exception):
    """The root of every error that the front ends show without a traceback.

    Its message holds no credentials, whatever it quotes.
    """

    def __init__(self, message: str = "") -> None:
        super().__init__(redact(message))


class RasterError(TileScribeError):
    """The imagery cannot be opened, or cannot be captioned as asked."""


class ReadError(RasterError):
    """One window of the imagery cannot be read; the rest may be fine."""


class CrsError(TileScribeError):
    """Coordinates cannot be converted from one CRS to another."""


class StoreError(TileScribeError):
    """A tile layer cannot be read or written."""


class ModelError(TileScribeError):
    """A model cannot be found, loaded or run."""


class QueryError(TileScribeError):
    """A query cannot be answered."""


class WorkerError(TileScribeError):
    """The worker process, or its environment, does not work."""


class TrainingError(TileScribeError):
    """A recipe, a data set or the word vectors cannot be used."""


class Cancelled(TileScribeError):
    """The user stopped the work."""


def first_line(error: BaseException) -> str:
    """Return the first line of a library's error, to quote inside one of our messages."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(error).__name__


def foreseen(error: Exception) -> TileScribeError | None:
    """Return `error` as a fault that the user can put right, or None if it is a bug."""
    if isinstance(error, TileScribeError):
        return error
    if isinstance(error, MemoryError):
        return TileScribeError(
            "There is not enough memory. Close other programs, or choose a smaller area."
        )
    if isinstance(error, UnicodeEncodeError) and error.reason == "surrogates not allowed":
        # That is how Python holds the bytes of a file name or an argument that it cannot decode.
        shown = redact(error.object).encode(errors="backslashreplace").decode()[-MAX_QUOTED:]
        return TileScribeError(f"{shown} is not in UTF-8, which GDAL needs. Rename or retype it.")
    if isinstance(error, OSError) and os.name == "nt" and len(str(error.filename)) > WINDOWS_PATH:
        return TileScribeError(
            f"{error.filename} is too long a path for this Windows ({error.strerror}). Choose a "
            "folder nearer the drive's root, or enable long paths."
        )
    if isinstance(error, OSError):
        return TileScribeError(
            f"{error.filename or 'A file'} cannot be used ({error.strerror or first_line(error)}). "
            "Check the path, its permissions and the disk's free space."
        )
    return None
