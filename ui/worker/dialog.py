"""The dialog that sets up, repairs and removes the worker."""

from __future__ import annotations

import os
from pathlib import Path

from qgis.core import QgsFeedback
from qgis.gui import QgsCollapsibleGroupBoxBasic, QgsFileWidget
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import (
    QApplication,
    QDialog,
    QFormLayout,
    QProgressBar,
    QRadioButton,
    QVBoxLayout,
    QWidget,
)

from ...api.context import current_backend
from ...core.errors import WorkerError
from ...models import builds, devices
from .. import settings
from ..tasks import Task, Tasks, Work
from ..text import tr
from ..widgets import Note, button, row
from . import environment, folders
from .diagnostics import diagnose
from .pip import Log


class SetupDialog(QDialog):
    """One click for most users. The rest is under Advanced."""

    ready = pyqtSignal()

    def __init__(self, tasks: Tasks, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Set up TileScribe's worker"))
        self._tasks = tasks
        self._task: Task | None = None
        about = Note(
            tr(
                "The model runs in its own small Python environment, which is downloaded once "
                "into your QGIS profile. QGIS itself is not changed, and your imagery stays on "
                "this computer."
            )
        )
        cpu_label = tr("CPU: works everywhere; about {size} MB to download")
        self.cpu = QRadioButton(cpu_label.format(size=builds.CPU.download_mb))
        self.gpu, self.gpu_note = QRadioButton(tr("GPU")), Note()
        self._gpu_build = self._offer_gpu()
        self.cpu.setChecked(not self.gpu.isChecked())
        self.wheels, self.python = QgsFileWidget(), QgsFileWidget()
        self.wheels.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.python.setFilePath(
            os.environ.get(environment.PYTHON_VARIABLE) or settings.PYTHON.get()
        )
        self.python.setEnabled(not os.environ.get(environment.PYTHON_VARIABLE))
        self.python.fileChanged.connect(self._show_state)
        advanced = QgsCollapsibleGroupBoxBasic(tr("Advanced"))
        form = QFormLayout(advanced)
        form.addRow(tr("Offline, from wheels in"), self.wheels)
        form.addRow(tr("Or use this Python"), self.python)
        advanced.setCollapsed(not self.python.filePath())
        self.status, self._bar = Note(), QProgressBar()
        self.install_button = button(tr("Set up"), self._install)
        self.remove_button = button(tr("Remove"), self._remove)
        self.copy_button = button(tr("Copy diagnostics"), self._copy_diagnostics)
        self.cancel_button = button(tr("Close"), self.reject)
        self.install_button.setDefault(True)

        layout = QVBoxLayout(self)
        for widget in (about, self.cpu, self.gpu, self.gpu_note, advanced, self._bar, self.status):
            layout.addWidget(widget)
        layout.addStretch()
        actions = (
            self.copy_button,
            self.remove_button,
            None,
            self.cancel_button,
            self.install_button,
        )
        layout.addLayout(row(*actions))
        self.status.show_error(environment.why_broken())
        self._show_state()

    def reject(self) -> None:
        """Cancel the work if there is any, and otherwise close."""
        if self._task:
            self._task.cancel()
        else:
            super().reject()

    def _offer_gpu(self) -> builds.Build | None:
        """Return the build that fits the GPU, and show its size or why there is none."""
        machine = devices.this_machine()
        try:
            build = builds.gpu_build(machine)
        except WorkerError as error:
            self.gpu_note.show_text(str(error))
            return None
        label = tr("GPU, through {name}: about {size} MB to download")
        self.gpu.setText(label.format(name=build.name, size=build.download_mb))
        if machine.gpu:
            self.gpu.setChecked(True)
            self.gpu_note.show_text(tr("Found: {gpu}.").format(gpu=machine.gpu.name))
        return build

    def _install(self) -> None:
        named = self.python.filePath().strip()
        build = self._gpu_build if self._gpu_build and self.gpu.isChecked() else builds.CPU
        wheels = Path(self.wheels.filePath()) if self.wheels.filePath() else None

        def work(feedback: QgsFeedback, say: Log) -> str:
            if named:
                report = environment.check(Path(named).expanduser(), feedback)
            else:
                report = environment.install(build, wheels, feedback, say)
            if not os.environ.get(environment.PYTHON_VARIABLE):
                settings.PYTHON.set(named)
            return report

        self._start(work).succeeded.connect(lambda _: self.ready.emit())

    def _remove(self) -> None:
        def work(_feedback: QgsFeedback, _say: Log) -> str:
            environment.remove()
            return tr("The worker is removed. Searching still works.")

        self._start(work)

    def _copy_diagnostics(self) -> None:
        backend = current_backend()
        task = self._start(lambda feedback, _: diagnose(backend, feedback).text)
        task.succeeded.connect(lambda text: QApplication.clipboard().setText(text))

    def _start(self, work: Work) -> Task:
        self.status.show_text("")
        task = self._task = self._tasks.start(tr("Setting up TileScribe"), work)
        task.said.connect(self.status.show_text)
        task.succeeded.connect(self.status.show_text)
        task.failed.connect(self.status.show_error)
        task.cancelled.connect(lambda: self.status.show_text(tr("Cancelled. Nothing was changed.")))
        task.ended.connect(self._ended)
        self._show_state()
        return task

    def _ended(self) -> None:
        self._task = None
        self._show_state()

    def _show_state(self) -> None:
        busy, installed = self._task is not None, folders.current() is not None
        self._bar.setRange(0, 0)
        self._bar.setVisible(busy)
        label = tr("Repair") if installed else tr("Set up")
        self.install_button.setText(tr("Check and use") if self.python.filePath() else label)
        self.cancel_button.setText(tr("Cancel") if busy else tr("Close"))
        self.remove_button.setVisible(installed)
        for widget in (self.install_button, self.remove_button, self.copy_button, self.cpu):
            widget.setEnabled(not busy)
        self.gpu.setEnabled(not busy and self._gpu_build is not None)
