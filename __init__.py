"""TileScribe makes imagery searchable in words. This folder is the QGIS plugin and the package."""

from __future__ import annotations

from typing import Any


def classFactory(iface: Any) -> Any:
    """QGIS's entry point. The import waits until here so that the package loads without QGIS."""
    from .plugin import TileScribePlugin

    return TileScribePlugin(iface)
