"""Gets whatever a model lacks, the worker or its backbone, and then carries on."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from qgis.PyQt.QtWidgets import QFileDialog, QMessageBox, QProgressDialog, QWidget

from ...core.captioning.captioner import Model
from ...models.download import HUB_FILE, Published
from ...models.folder import ModelFolder
from ...models.hub import FROZEN_BACKBONES
from .. import settings
from ..tasks import Tasks
from ..text import NAME, tr
from ..widgets import ask, tooltip
from . import environment
from .client import weights_folder
from .dialog import SetupDialog


class Readiness:
    """Offers set-up or a download when a click needs a model that cannot run yet."""

    def __init__(self, tasks: Tasks, parent: QWidget) -> None:
        self._tasks, self._parent = tasks, parent
        self.dialog: SetupDialog | None = None

    def open_setup(self) -> SetupDialog:
        """Show the set-up dialog."""
        if self.dialog is None or not self.dialog.isVisible():
            self.dialog = SetupDialog(self._tasks, self._parent)
        self.dialog.show()
        self.dialog.raise_()
        return self.dialog

    def then(self, model: Model, action: Callable[[], object]) -> None:
        """Call `action` once `model` can run, unless the user turns back."""
        backbone = ModelFolder.find(model.path).spec.architecture.backbone
        if environment.worker_python() is None:
            dialog = self.open_setup()
            dialog.ready.connect(dialog.accept)
            dialog.ready.connect(lambda: self.then(model, action))
        elif backbone in FROZEN_BACKBONES and not weights_folder(FROZEN_BACKBONES[backbone]):
            self._offer(backbone, action)
        else:
            action()

    def _offer(self, backbone: str, action: Callable[[], object]) -> None:
        weights = FROZEN_BACKBONES[backbone]
        download, choose = tr("Download"), tr("Choose a folder…")
        question = tr(
            "This model needs {name} ({size} MB, Apache 2.0), once, from the Hugging Face hub. "
            "A download that is stopped resumes the next time."
        ).format(name=weights.title, size=weights.size_mb)
        answer = ask(self._parent, question, download, choose)
        if answer == download:
            self._download(backbone, action)
        elif answer == choose:
            self._choose_folder(weights, action)

    def _download(self, backbone: str, action: Callable[[], object]) -> None:
        weights = FROZEN_BACKBONES[backbone]
        label = tr("Downloading {name} ({size} MB)…")
        label = label.format(name=weights.title, size=weights.size_mb)
        progress = QProgressDialog(label, tr("Cancel"), 0, 101, self._parent)
        progress.setWindowTitle(NAME)
        task = self._tasks.start(label, partial(environment.fetch_backbone, backbone))
        progress.canceled.connect(task.cancel)
        task.progressed.connect(progress.setValue)
        task.ended.connect(progress.deleteLater)
        task.succeeded.connect(lambda _: action())
        task.failed.connect(self._show_error)
        progress.show()

    def _choose_folder(self, weights: Published, action: Callable[[], object]) -> None:
        if not (folder := QFileDialog.getExistingDirectory(self._parent)):
            return
        settings.backbone_folder(weights.name).set(folder)
        if weights_folder(weights):
            action()
        else:
            message = tr("{folder} has no complete {file} of {name}. Choose a copy of that.")
            self._show_error(message.format(folder=folder, file=HUB_FILE, name=weights.repository))

    def _show_error(self, text: str) -> None:
        QMessageBox.warning(self._parent, NAME, tooltip(text))
