"""The export as QGIS runs it, from the dock and from Processing alike."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from qgis.core import QgsFeedback

from ..core.errors import Cancelled
from ..core.export.formats import FORMATS, export, scored_records
from ..core.export.job import Job
from ..core.layer.tiles import Tiles
from ..core.search.ranking import Hit
from .backend.toolkit import QgisToolkit


def file_filters() -> dict[str, str]:
    """For each filter of a file dialog, the name of its format."""
    return {f"{it.label} (*{it.suffix})": name for name, it in FORMATS.items()}


def run_export(
    tiles: Tiles,
    hits: Iterable[Hit],
    toolkit: QgisToolkit,
    path: Path,
    feedback: QgsFeedback,
    *,
    query: str = "",
    format_name: str | None = None,
    overwrite: bool = False,
) -> str:
    """Write some of a layer's tiles, and return a summary."""

    def progress(done: int, total: int) -> None:
        if feedback.isCanceled():
            raise Cancelled
        feedback.setProgress(100 * done / total)

    job = Job(tiles, scored_records(hits), toolkit, query, progress)
    return export(job, path, format_name, overwrite=overwrite)
