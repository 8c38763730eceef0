"""The network as set-up uses it, through QGIS: its downloads and its proxy."""

from __future__ import annotations

import hashlib
from pathlib import Path
from urllib.parse import quote

from qgis.core import (
    QgsBlockingNetworkRequest,
    QgsFeedback,
    QgsNetworkAccessManager,
    QgsNetworkReplyContent,
)
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy, QNetworkRequest

from ...core.errors import Cancelled, WorkerError
from ..text import tr

PART_BYTES = 2**22


def read(url: str, feedback: QgsFeedback) -> bytes:
    """Fetch a small file."""
    return bytes(_get(url, feedback).content())


def download(url: str, path: Path, sha256: str, feedback: QgsFeedback) -> None:
    """Complete the file at `path`, from where an earlier try stopped, and check its hash."""
    try:
        _complete(url, path, feedback)
    except WorkerError:  # Some proxies serve only whole files.
        path.write_bytes(read(url, feedback))
    if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        path.unlink()
        raise WorkerError(tr("A download does not match its checksum. Try again."))


def _complete(url: str, path: Path, feedback: QgsFeedback) -> None:
    with path.open("ab") as file:
        total = file.tell() + 1
        while (done := file.tell()) < total:
            first = max(done - 1, 0)  # A server refuses a range that starts at the very end.
            reply = _get(url, feedback, f"bytes={first}-{done + PART_BYTES}")
            part = bytes(reply.content())
            if size := bytes(reply.rawHeader(b"Content-Range")).rpartition(b"/")[2]:
                total = int(size)
            else:  # An older QGIS drops the range at a redirect.
                first, total = 0, len(part)
            if not file.write(part[done - first :]):
                break
            feedback.setProgress(100 * file.tell() / total)


def _get(url: str, feedback: QgsFeedback, byte_range: str = "") -> QgsNetworkReplyContent:
    request, fetcher = QNetworkRequest(QUrl(url)), QgsBlockingNetworkRequest()
    if byte_range:
        request.setRawHeader(b"Range", byte_range.encode())
    outcome = fetcher.get(request, True, feedback)
    if feedback.isCanceled():
        raise Cancelled
    if outcome != QgsBlockingNetworkRequest.ErrorCode.NoError:
        message = tr(
            "A download failed ({cause}). Check the network and QGIS's proxy settings, and try "
            "again, which resumes."
        )
        raise WorkerError(message.format(cause=fetcher.errorMessage()))
    return fetcher.reply()


def proxy_variables() -> dict[str, str]:
    """Return QGIS's proxy, as the environment variables that pip and other programs read."""
    manager = QgsNetworkAccessManager.instance()
    proxy = manager.fallbackProxy()
    unset = QNetworkProxy.ProxyType.NoProxy, QNetworkProxy.ProxyType.DefaultProxy
    if proxy.type() in unset or not proxy.hostName():
        return {}
    scheme = "socks5h" if proxy.type() == QNetworkProxy.ProxyType.Socks5Proxy else "http"
    login = f"{quote(proxy.user(), '')}:{quote(proxy.password(), '')}@" if proxy.user() else ""
    url = f"{scheme}://{login}{proxy.hostName()}:{proxy.port()}"
    direct = ",".join(QUrl.fromUserInput(url).host() for url in manager.noProxyList() if url)
    names = {"http_proxy": url, "https_proxy": url, "no_proxy": direct}
    return names | {name.upper(): value for name, value in names.items()}
