"""The network, through QGIS: its proxy, its downloads, and the requests that a layer makes."""

from __future__ import annotations

from urllib.parse import quote

from qgis.core import (
    QgsBlockingNetworkRequest,
    QgsFeedback,
    QgsNetworkAccessManager,
    QgsNetworkReplyContent,
)
from qgis.PyQt.QtCore import Qt, QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy, QNetworkReply, QNetworkRequest

from ..core.addresses import redact
from ..core.errors import Cancelled, WorkerError
from .text import tr


class FailedRequests:
    """Why this thread's requests failed for good, within a `with` block.

    A web layer draws a missing tile as transparent, and not every QGIS reports that.
    """

    def __enter__(self) -> list[str]:
        self._outcomes: dict[str, str] = {}
        self._causes: list[str] = []
        self._signal = QgsNetworkAccessManager.instance().finished[QgsNetworkReplyContent]
        self._signal.connect(self._note, Qt.ConnectionType.DirectConnection)
        return self._causes

    def __exit__(self, *_: object) -> None:
        self._signal.disconnect(self._note)
        self._causes += filter(None, self._outcomes.values())

    def _note(self, reply: QgsNetworkReplyContent) -> None:
        status = reply.attribute(QNetworkRequest.Attribute.HttpStatusCodeAttribute)
        kind = bytes(reply.rawHeader(b"Content-Type")).decode(errors="replace")
        if reply.error() != QNetworkReply.NetworkError.NoError:
            cause = f"HTTP {status}" if status else tr("the server does not answer")
        elif status == 200 and ("xml" in kind or kind.startswith("text/")):
            cause = tr("the server sent a message in place of an image")
        else:
            cause = ""
        self._outcomes[reply.request().url().toString()] = cause


def download(url: str, feedback: QgsFeedback) -> bytes:
    """Fetch a file, with progress and cancel."""
    request = QgsBlockingNetworkRequest()
    request.downloadProgress.connect(
        lambda done, total: feedback.setProgress(100 * done / total if total > 0 else 0)
    )
    outcome = request.get(QNetworkRequest(QUrl(url)), True, feedback)
    if feedback.isCanceled():
        raise Cancelled
    if outcome != QgsBlockingNetworkRequest.ErrorCode.NoError:
        message = tr("A download failed ({cause}). Check the network and QGIS's proxy settings.")
        raise WorkerError(message.format(cause=redact(request.errorMessage())))
    return bytes(request.reply().content())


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
