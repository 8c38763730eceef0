"""How a job reports to whoever started it."""

from __future__ import annotations

from typing import Protocol


class Feedback(Protocol):
    """A progress bar and a log: tqdm on the command line, a `QgsFeedback` in QGIS."""

    def progress(self, done: int, total: int) -> None:
        """Show how far the job has come. Raise `Cancelled` to stop it."""

    def notice(self, text: str) -> None:
        """Show something that the user should know, though the job goes on."""


class Silent:
    """A `Feedback` that shows nothing."""

    def progress(self, done: int, total: int) -> None:
        """Ignore the progress."""

    def notice(self, text: str) -> None:
        """Ignore the notice."""


SILENT = Silent()
