"""Progress and notices on the terminal."""

from __future__ import annotations

from tqdm import tqdm

from .terminal import print_notice, print_result


class ProgressBar:
    """A `Feedback` on standard error. The bar appears only if the work takes a while."""

    def __init__(self, unit: str = "tile", delay_seconds: float = 1) -> None:
        self._bar = tqdm(unit=unit, delay=delay_seconds)

    def __enter__(self) -> ProgressBar:
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.close()

    def progress(self, done: int, total: int) -> None:
        """Move the bar."""
        if self._bar.total is None:  # Time the work from here, without loading the model.
            self._bar.unpause()
        self._bar.total = total
        self._bar.update(done - self._bar.n)

    def notice(self, text: str) -> None:
        """Print a line."""
        print_notice(text)

    def print_result(self, line: str) -> None:
        """Print a line on standard output, clear of the bar."""
        with self._bar.external_write_mode():
            print_result(line)
