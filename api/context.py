"""The backend that the public functions use: plain Python's, unless QGIS has lent its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..core.backend import Backend

_make_backend: Callable[[], Backend] | None = None


def use_backend(make: Callable[[], Backend] | None) -> None:
    """Have `make` give a backend to each call from now on. None goes back to plain Python's."""
    global _make_backend  # noqa: PLW0603
    _make_backend = make


def current_backend() -> Backend:
    """Return a backend for one call."""
    if _make_backend:
        return _make_backend()
    from .backend.python import PythonBackend

    return PythonBackend()
