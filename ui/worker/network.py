"""The network as set-up uses it, through QGIS: its downloads and its proxy."""

from __future__ import annotations

from urllib.parse import quote

from qgis.core import QgsBlockingNetworkRequest, QgsFeedback, QgsNetworkAccessManager
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtNetwork import QNetworkProxy, QNetworkRequest

from ...core.errors import Cancelled, WorkerError
from ..text import tr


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
        raise WorkerError(message.format(cause=request.errorMessage()))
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
