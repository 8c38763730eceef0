"""Faults that a user can put right. Each message is a line that names the cause and the remedy."""


class TileScribeError(Exception):
    """The root of every error that the front ends show without a traceback."""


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
