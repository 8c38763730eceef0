"""Where a run is saved. There is always a sensible suggestion."""

from __future__ import annotations

import os
import re
from itertools import chain, count
from pathlib import Path

from qgis.core import QgsProject
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import QStandardPaths

from ....core.addresses import redact
from ....core.errors import StoreError
from ... import settings
from ...text import tr


def default_folder() -> Path:
    """Return the project's folder, or the one last used, or the user's documents."""
    documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    folders = QgsProject.instance().homePath(), settings.OUTPUT_FOLDER.get(), documents
    return Path(next((path for path in folders if path and os.access(path, os.W_OK)), Path.home()))


def file_name(label: str) -> str:
    """Return `label` in letters that every file system takes."""
    return re.sub(r"[^\w-]+", "_", redact(label)).strip("_")[:80]


def unused_folder(label: str) -> Path:
    """Return a path in the default folder that is named after `label`, and is still free."""
    first = default_folder() / file_name(label)
    others = (first.with_name(f"{first.name}_{number}") for number in count(2))
    return next(path for path in chain([first], others) if not path.exists())


class OutputChooser(QgsFileWidget):
    """A GeoPackage to write."""

    def __init__(self) -> None:
        super().__init__()
        self.setStorageMode(QgsFileWidget.StorageMode.SaveFile)
        self.setFilter("GeoPackage (*.gpkg)")
        self.setConfirmOverwrite(False)  # The panel asks, and offers to resume.

    def suggest(self, layer_name: str) -> None:
        """Name the output after the imagery."""
        self.setFilePath(str(default_folder() / f"{file_name(layer_name)}_tiles.gpkg"))

    def path(self) -> Path | None:
        """Return what the user chose. A bare name goes into the default folder."""
        if not (text := self.lineEdit().text().strip().strip('"')):
            return None
        path = default_folder() / os.path.expanduser(text)  # noqa: PTH111 (never raises)
        return path if path.suffix else path.with_name(f"{path.name}.gpkg")

    def require_path(self) -> Path:
        """Return the choice, and remember its folder for the next suggestion."""
        if (path := self.path()) is None:
            raise StoreError(tr("There is no output. Choose a file to save the tiles to."))
        settings.OUTPUT_FOLDER.set(str(path.parent))
        return path
