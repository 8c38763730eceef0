"""Offers the sample scene while the project has no imagery."""

from __future__ import annotations

import tempfile
from pathlib import Path

from qgis.core import QgsFeedback, QgsProject, QgsRasterLayer
from qgis.gui import QgisInterface
from qgis.PyQt.QtWidgets import QVBoxLayout, QWidget

from ...core import sample
from ...core.errors import RasterError
from ...models.folder import ModelFolder
from .. import settings
from ..tasks import Say, Tasks
from ..text import tr
from ..widgets import Note, button
from ..worker.environment import require_python
from ..worker.processes import run
from ..worker.readiness import Readiness


class SampleOffer(QWidget):
    """A button that downloads the sample once, and puts it on the map."""

    def __init__(self, iface: QgisInterface, tasks: Tasks, readiness: Readiness) -> None:
        super().__init__()
        self._iface, self._tasks, self._readiness = iface, tasks, readiness
        label = tr("Try a sample scene ({size} MB)").format(size=sample.DOWNLOAD_MB)
        self.button, self.status = button(label, self._open), Note()
        self.button.setToolTip(sample.CREDIT)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.button)
        layout.addWidget(self.status)
        for signal in (QgsProject.instance().layersAdded, QgsProject.instance().layersRemoved):
            signal.connect(self._show_state)
        if _has_imagery():
            self.hide()

    def _open(self) -> None:
        if (scene := sample.scene_in(_folder())).exists():
            self._add(scene)
        else:  # The worker's pip fetches it, and captioning needs the worker anyway.
            self._readiness.then(ModelFolder.find(), self._download)

    def _download(self) -> None:
        self.button.setEnabled(False)
        self.status.show_text("")
        task = self._tasks.start(tr("Downloading the sample scene"), _fetch)
        task.ended.connect(lambda: self.button.setEnabled(True))
        task.succeeded.connect(self._add)
        task.failed.connect(self.status.show_error)

    def _add(self, scene: Path) -> None:
        layer = QgsRasterLayer(str(scene), sample.NAME)
        metadata = layer.metadata()
        metadata.setRights([sample.CREDIT])
        layer.setMetadata(metadata)
        QgsProject.instance().addMapLayer(layer)
        self._iface.setActiveLayer(layer)
        self._iface.zoomToActiveLayer()
        self._iface.messageBar().pushInfo(sample.NAME, sample.CREDIT)

    def _show_state(self) -> None:
        self.setVisible(not _has_imagery())


def _has_imagery() -> bool:
    return any(
        isinstance(one, QgsRasterLayer) for one in QgsProject.instance().mapLayers().values()
    )


def _folder() -> Path:
    return settings.data_folder() / "sample"


def _fetch(feedback: QgsFeedback, _say: Say) -> Path:
    with tempfile.TemporaryDirectory() as downloads:
        status, lines = run([require_python(), "-I", *sample.PIP_DOWNLOAD, downloads], feedback)
        if status:
            message = tr("The sample cannot be downloaded ({cause}). Check the network and proxy.")
            raise RasterError(message.format(cause=lines[-1] if lines else f"status {status}"))
        return sample.unpack(Path(downloads), _folder())
