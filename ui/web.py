"""Reads web layers, so that a request that fails never passes for blank ground."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from qgis.core import (
    Qgis,
    QgsApplication,
    QgsFeedback,
    QgsNetworkAccessManager,
    QgsNetworkReplyContent,
    QgsRasterBlock,
    QgsRasterBlockFeedback,
    QgsRasterDataProvider,
    QgsRectangle,
)
from qgis.PyQt.QtCore import QObject, Qt, QUrl, pyqtSignal, pyqtSlot
from qgis.PyQt.QtNetwork import QNetworkReply, QNetworkRequest

from ..core.errors import Cancelled, RasterError
from .text import tr

BACK_OFF_SECONDS = (1, 2, 4, 8, 16, 32)
MAX_WAIT_SECONDS, MAIN_THREAD_SECONDS, POLL_SECONDS = 120, 30, 0.05
_DIRECT = Qt.ConnectionType.DirectConnection


def read_block(
    provider: QgsRasterDataProvider,
    band: int,
    extent: QgsRectangle,
    shape: tuple[int, int],
    feedback: QgsRasterBlockFeedback,
) -> tuple[QgsRasterBlock, list[str]]:
    """Return a block, and why any part of it is missing. A busy server is given time.

    Raises `RasterError` if it stays busy, since asking it for other tiles would not help.
    """
    for back_off in (*BACK_OFF_SECONDS, None):
        requests = FailedRequests(tiled=provider.name() == "wms")
        known_errors = len(feedback.errors())
        with requests as failures:
            block = provider.block(band, extent, *shape[::-1], feedback)
            if _is_opaque(block):  # So whatever failed was a request of the map canvas.
                return block, []
            requests.complaints += feedback.errors()[known_errors:]
            requests.catch_up(feedback)
        if requests.retry_after is None:
            return block, failures
        if back_off is None or requests.retry_after > MAX_WAIT_SECONDS:
            break
        _wait(max(back_off, requests.retry_after), feedback)
    message = tr(
        "The server refuses more requests for now ({cause}). Finished tiles are kept: "
        "check the service's limits, and resume the run later."
    )
    raise RasterError(message.format(cause=failures[0]))


class _Reply(NamedTuple):
    status: int | None
    failure: str
    retry_after: int | None  # If the server is busy: the seconds that it asked for, or else 0.


class FailedRequests:
    """Why this thread's requests failed for good, within a `with` block.

    A web layer draws a missing or broken tile as transparent, and tells its caller nothing. QGIS
    may fetch `tiled` layers in a thread of its own, whose replies only the main thread hears of.
    """

    def __init__(self, *, tiled: bool = False) -> None:
        self._tiled, self._thread = tiled, threading.get_ident()
        self._replies: dict[str, _Reply] = {}  # The last one for each URL.
        self._causes: list[str] = []
        self.complaints: list[str] = []  # The provider's own, as of an image that it cannot decode.

    def __enter__(self) -> list[str]:
        _finished().connect(self._note, _DIRECT)
        if self._tiled:
            QgsApplication.messageLog().messageReceived.connect(self._note_message, _DIRECT)
            _main_thread().call(lambda: _finished().connect(self._note_in_main, _DIRECT))
        return self._causes

    def __exit__(self, *_: object) -> None:
        _finished().disconnect(self._note)
        if self._tiled:
            QgsApplication.messageLog().messageReceived.disconnect(self._note_message)
            _main_thread().call(lambda: _finished().disconnect(self._note_in_main))
        replies = self._replies.copy()  # The main thread may still add to them.
        self._causes += [reply.failure for reply in replies.values() if reply.failure]
        no_content = [url for url, reply in replies.items() if reply.status == 204]
        if any(not any(url in text for url in no_content) for text in self.complaints):
            self._causes.append(tr("no readable image arrived"))
        if self._causes and (saved := QgsNetworkAccessManager.instance().cache()):
            for url, reply in replies.items():  # Or the next try would get the same.
                if reply.failure or any(url in text for text in self.complaints):
                    saved.remove(QUrl(url))

    @property
    def retry_after(self) -> int | None:
        """The seconds that a busy server asked for, 0 if it named none, or None if none is busy."""
        waits = [reply.retry_after for reply in list(self._replies.values())]
        return max((wait for wait in waits if wait is not None), default=None)

    def catch_up(self, feedback: QgsFeedback) -> None:
        """Wait until the main thread has passed on the replies so far."""
        if self._tiled:
            done = threading.Event()
            _main_thread().call(done.set)
            _wait(MAIN_THREAD_SECONDS, feedback, until=done)

    def _note(self, reply: QgsNetworkReplyContent) -> None:
        status = reply.attribute(QNetworkRequest.Attribute.HttpStatusCodeAttribute)
        kind, wait = _header(reply, b"Content-Type"), _header(reply, b"Retry-After")
        if reply.error() != QNetworkReply.NetworkError.NoError:
            failure = f"HTTP {status}" if status and status >= 400 else tr("the connection failed")
        elif status == 200 and ("xml" in kind or "json" in kind or kind.startswith("text/")):
            failure = tr("the server sent a message in place of an image")
        else:
            failure = ""
        busy = status == 429 or (status == 503 and wait)
        retry_after = (int(wait) if wait.isdecimal() else 0) if busy else None
        self._replies[reply.request().url().toString()] = _Reply(status, failure, retry_after)

    def _note_in_main(self, reply: QgsNetworkReplyContent) -> None:
        self._note(reply)  # A slot of its own, since the main thread may be the one that reads.

    def _note_message(self, text: str, _tag: str, level: Qgis.MessageLevel) -> None:
        ours = threading.get_ident() == self._thread
        if ours and level == Qgis.MessageLevel.Warning and "://" in text:
            self.complaints.append(text)


class _MainThread(QObject):
    """Runs functions in the main thread, in order with the signals that are queued for it."""

    _asked = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self.moveToThread(QgsApplication.instance().thread())
        self._asked.connect(self._run)

    def call(self, function: Callable[[], object]) -> None:
        self._asked.emit(function)

    @pyqtSlot(object)
    def _run(self, function: Callable[[], object]) -> None:
        function()


_main_thread = cache(_MainThread)


def _finished() -> pyqtSignal:
    """Return the signal of the calling thread's replies."""
    return QgsNetworkAccessManager.instance().finished[QgsNetworkReplyContent]


def _header(reply: QgsNetworkReplyContent, name: bytes) -> str:
    return bytes(reply.rawHeader(name)).decode(errors="replace").strip().lower()


def _is_opaque(block: QgsRasterBlock) -> bool:
    if block.isEmpty() or not QgsRasterBlock.typeIsColor(block.dataType()):
        return False
    return bool(np.all(np.frombuffer(bytes(block.data()), "u4") >> 24 == 255))


def _wait(seconds: float, feedback: QgsFeedback, until: threading.Event | None = None) -> None:
    deadline, until = time.monotonic() + seconds, until or threading.Event()
    while time.monotonic() < deadline and not until.wait(POLL_SECONDS):
        if feedback.isCanceled():
            raise Cancelled
