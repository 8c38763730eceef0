"""The backend for QGIS: its data providers, its OGR and a worker process."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .backend import QgisBackend


def new_backend() -> QgisBackend:
    """Make a backend. What QGIS loads at start-up calls this, and so need not import one."""
    from .backend import QgisBackend

    return QgisBackend()
