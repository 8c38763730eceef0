"""Work in the background, with its outcome delivered in the main thread."""

from __future__ import annotations

import html
import threading
import traceback
from collections.abc import Callable, Iterable
from typing import Any

from qgis.core import Qgis, QgsApplication, QgsFeedback, QgsMessageLog, QgsTask
from qgis.PyQt.QtCore import QObject, Qt, pyqtSignal

from ..core.addresses import redact
from ..core.errors import Cancelled, TileScribeError, first_line, foreseen
from . import settings
from .text import NAME, tr

SHUT_DOWN_SECONDS = 10
Say = Callable[[str], None]  # Shows a notice.
Work = Callable[[QgsFeedback, Say], Any]


class Task(QObject):
    """One piece of work. It emits `ended`, and then one of the three outcomes."""

    said = pyqtSignal(str)
    progressed = pyqtSignal(int)  # Percent.
    ended = pyqtSignal()
    succeeded = pyqtSignal(object)
    failed = pyqtSignal(str)
    cancelled = pyqtSignal()

    def __init__(self, work: Work, feedback: QgsFeedback | None = None) -> None:
        super().__init__()
        self.feedback = feedback or QgsFeedback()
        self.feedback.progressChanged.connect(self._progress)
        self._work = work
        self._running = threading.Lock()
        self.result: Any = None
        self.error: Exception | None = Cancelled()  # Stands if the work never starts.

    def cancel(self) -> None:
        """Ask the work to stop."""
        self.feedback.cancel()

    def abandon(self) -> None:
        """Stop the work, and hear no more of it."""
        self.blockSignals(True)
        self.cancel()

    def wait(self) -> None:
        """Return once the work is not running."""
        if self._running.acquire(timeout=SHUT_DOWN_SECONDS):
            self._running.release()

    def run(self) -> bool:
        """Do the work, in the calling thread."""
        with self._running:
            try:
                if not self.feedback.isCanceled():
                    self.result, self.error = self._work(self.feedback, self._say), None
            except Exception as error:  # One that left the thread would end QGIS.
                self.error = (
                    error if isinstance(error, Cancelled) else TileScribeError(explain(error))
                )
        return self.error is None

    def report(self) -> None:
        """Emit the outcome."""
        self.ended.emit()
        if self.error is None:
            self.succeeded.emit(self.result)
        elif isinstance(self.error, Cancelled):
            self.cancelled.emit()
        else:
            self.failed.emit(str(self.error))

    def _say(self, text: str) -> None:
        self.said.emit(redact(text))

    def _progress(self, percent: float) -> None:
        self.progressed.emit(int(percent))


class _ManagedTask(QgsTask):
    """Runs a `Task` in QGIS's task manager, which owns and deletes what it is given."""

    def __init__(self, description: str, task: Task) -> None:
        hidden = getattr(QgsTask.Flag, "Hidden", None)  # New in QGIS 3.26.
        flags = QgsTask.Flag.CanCancel
        super().__init__(
            description or NAME, flags | hidden if hidden and not description else flags
        )
        self._task = task
        task.feedback.progressChanged.connect(self.setProgress, Qt.ConnectionType.DirectConnection)

    def run(self) -> bool:
        self._task.run()
        return True  # We report failures ourselves, with their cause.

    def cancel(self) -> None:
        self._task.cancel()
        super().cancel()

    def finished(self, _succeeded: bool) -> None:
        self._task.report()


class Tasks:
    """Everything that the dock has running."""

    def __init__(self) -> None:
        self._managed: dict[Task, _ManagedTask] = {}
        self._latest: dict[str, Task] = {}

    @property
    def busy(self) -> bool:
        """Whether any work has yet to report."""
        return bool(self._managed)

    def start(self, description: str, work: Work) -> Task:
        """Run `work`. With a description, it shows in QGIS's status bar."""
        task = Task(work)
        self._managed[task] = managed = _ManagedTask(description, task)
        managed.destroyed.connect(lambda: self._managed.pop(task, None))
        QgsApplication.taskManager().addTask(managed)
        return task

    def replace(self, key: str, work: Work) -> Task:
        """Run `work` unseen, and drop earlier work under the same key."""
        self.drop(key)
        self._latest[key] = self.start("", work)
        return self._latest[key]

    def drop(self, key: str) -> None:
        """Abandon the work under a key."""
        if task := self._latest.pop(key, None):
            task.abandon()

    def shut_down(self) -> None:
        """Stop everything, and wait until no process or file is left open."""
        stop_all(self._managed)


def stop_all(tasks: Iterable[Task]) -> None:
    """Abandon some tasks, and wait for them."""
    tasks = list(tasks)
    for task in tasks:
        task.abandon()
    for task in tasks:
        task.wait()


def explain(error: Exception) -> str:
    """Return the message for an error, and log it and keep it for the diagnostics."""
    if known := foreseen(error):
        message = details = str(known)
    else:
        message = tr(
            "Something unforeseen went wrong ({cause}). Copy the diagnostics, and report it."
        )
        message = message.format(cause=redact(first_line(error)))
        details = redact(
            "".join(traceback.format_exception(type(error), error, error.__traceback__))
        )
    settings.LAST_ERROR.set(details)
    QgsMessageLog.logMessage(html.escape(details, False), NAME, Qgis.MessageLevel.Warning, False)
    return message
