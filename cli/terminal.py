"""The one way to the terminal. Whatever is printed, it stays text and holds no credentials."""

from __future__ import annotations

import io
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from typing import Any, TextIO, cast

from ..core.addresses import redact

# Control characters, line and paragraph separators, and the marks that reorder a line.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]+")


def print_result(result: object) -> None:
    """Print one line on standard output."""
    print(_UNPRINTABLE.sub(" ", str(result)), flush=True)


def print_notice(text: str) -> None:
    """Print one line on standard error."""
    print(_UNPRINTABLE.sub(" ", text), file=sys.stderr)


@contextmanager
def guarded_streams() -> Iterator[None]:
    """Redact standard error, escape what a stream cannot encode, and outlast a closed pipe."""
    streams = [
        stream for stream in (sys.stdout, sys.stderr) if isinstance(stream, io.TextIOWrapper)
    ]
    for stream in streams:
        stream.reconfigure(errors="backslashreplace")
    logging.disable(logging.ERROR)  # dask logs tracebacks of faults that we explain in a line.
    try:
        with redirect_stderr(cast(TextIO, _RedactedLog(sys.stderr or io.StringIO()))):
            yield
    finally:
        logging.disable(logging.NOTSET)
        for stream in streams:
            try:
                stream.flush()
            except OSError:  # Python would try again as it exits, and complain.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _RedactedLog:
    """Standard error, for us and for the libraries' warnings. Work goes on if nobody reads it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(redact(text))
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()
