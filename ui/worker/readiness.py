"""Gets whatever a model lacks, the worker or DINOv2, and then carries on."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from qgis.PyQt.QtWidgets import QFileDialog, QMessageBox, QProgressDialog, QWidget

from ...core.captioning.captioner import Model
from ...models.folder import ModelFolder
from ...models.hub import DINOV2, DINOV2_FILE, DINOV2_VARIABLE
from .. import settings
from ..tasks import Tasks
from ..text import NAME, tr
from ..widgets import ask, tooltip
from . import environment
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
        if environment.worker_python() is None:
            dialog = self.open_setup()
            dialog.ready.connect(dialog.accept)
            dialog.ready.connect(lambda: self.then(model, action))
        elif (
            ModelFolder.find(model.path).spec.architecture.backbone == DINOV2 and not _has_dinov2()
        ):
            self._get_dinov2(action)
        else:
            action()

    def _get_dinov2(self, action: Callable[[], object]) -> None:
        download, choose = tr("Download"), tr("Choose a folder…")
        question = tr(
            "This model needs DINOv2 (88 MB, Apache 2.0), once, from the Hugging Face hub."
        )
        answer = ask(self._parent, question, download, choose)
        if answer == download:
            progress = QProgressDialog(
                tr("Downloading DINOv2…"), tr("Cancel"), 0, 101, self._parent
            )
            task = self._tasks.start(tr("Downloading DINOv2"), environment.fetch_dinov2)
            progress.canceled.connect(task.cancel)
            task.progressed.connect(progress.setValue)
            task.ended.connect(progress.deleteLater)
            task.succeeded.connect(lambda _: action())
            task.failed.connect(self._show_error)
            progress.show()
        elif answer == choose and (folder := QFileDialog.getExistingDirectory(self._parent)):
            settings.DINOV2_FOLDER.set(folder)
            if _has_dinov2():
                action()
            else:
                message = tr("{folder} has no {file}. Choose a copy of facebook/dinov2-small.")
                self._show_error(message.format(folder=folder, file=DINOV2_FILE))

    def _show_error(self, text: str) -> None:
        QMessageBox.warning(self._parent, NAME, tooltip(text))


def _has_dinov2() -> bool:
    folder = settings.DINOV2_FOLDER.get()
    return bool(os.environ.get(DINOV2_VARIABLE) or (folder and Path(folder, DINOV2_FILE).is_file()))
