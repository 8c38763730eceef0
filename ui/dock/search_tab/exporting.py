"""Asks where an export is to go, and runs it in the background."""

from __future__ import annotations

from pathlib import Path

from qgis.PyQt.QtWidgets import QFileDialog, QWidget

from ....core.export.batch import Framing
from ....core.export.formats import FORMATS, file_filters
from ....core.jobs.export import export, layer_to_export
from ....core.layer.hits import Hits
from ... import settings
from ...backend.backend import QgisBackend
from ...tasks import Task, Tasks
from ...text import tr
from ..caption_tab.output_chooser import default_folder, file_name


def start_export(
    hits: Hits, tasks: Tasks, parent: QWidget, framing: Framing | None = None
) -> Task | None:
    """Return the task that writes `hits`, or None if the user turns back."""
    layer, filters = layer_to_export(hits), file_filters()
    suggested = default_folder() / file_name(f"{layer.path.stem} {hits.query or 'export'}")
    name, chosen_filter = QFileDialog.getSaveFileName(
        parent, tr("Export tiles"), str(suggested), ";;".join(filters)
    )
    if not name:
        return None
    path, format_name = Path(name), filters.get(chosen_filter, "html")
    suffix = FORMATS[format_name].suffix
    # The dialog has asked before replacing the name that was typed, and no other.
    typed_in_full = path.suffix.lower() in {known.suffix for known in FORMATS.values()}
    output = path if typed_in_full else Path(name + suffix)
    settings.OUTPUT_FOLDER.set(str(output.parent))
    backend = QgisBackend()
    rasters = backend.find_rasters(layer.settings.sources)
    return tasks.start(
        tr("Exporting tiles"),
        lambda feedback, say: export(
            backend,
            hits,
            output,
            format_name=format_name if output.suffix.lower() == suffix else None,
            framing=framing,
            rasters=rasters,
            overwrite=typed_in_full,
            feedback=backend.report_to(feedback, say),
        ),
    )
