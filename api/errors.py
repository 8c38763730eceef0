"""What the public functions raise."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ..core.errors import foreseen


@contextmanager
def plain_errors() -> Iterator[None]:
    """Raise a foreseen fault as a `TileScribeError`, without a cause that may quote credentials."""
    try:
        yield
    except Exception as error:
        if known := foreseen(error):
            raise known from None
        raise
