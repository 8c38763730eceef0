"""An HTTP proxy on the loopback interface that passes connections on to a SOCKS 5 proxy.

pip and the hub's client speak SOCKS only with libraries that pip would first have to download.
"""

from __future__ import annotations

import base64
import secrets
import selectors
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

TIMEOUT_SECONDS, POLL_SECONDS, CHUNK_BYTES = 60, 0.05, 2**16
_VERSION, _CONNECT, _NO_LOGIN, _LOGIN, _IPV4, _HOST_NAME = 5, 1, 0, 2, 1, 3  # From RFC 1928.


@contextmanager
def without_socks(variables: Mapping[str, str]) -> Iterator[dict[str, str]]:
    """Yield new values for the proxy variables that name a SOCKS proxy: those of a relay."""
    socks = {
        name: url
        for name, url in variables.items()
        if name.lower().endswith("_proxy") and url.startswith("socks5")
    }
    with ExitStack() as stack:
        relays = {url: stack.enter_context(_relay(url)) for url in set(socks.values())}
        yield {name: relays[url] for name, url in socks.items()}


@contextmanager
def _relay(proxy_url: str) -> Iterator[str]:
    login = f"tilescribe:{secrets.token_hex()}"  # Keeps this machine's other users out.
    authorization = b"Basic " + base64.b64encode(login.encode())

    class Handler(BaseHTTPRequestHandler):
        def do_CONNECT(self) -> None:
            self._pass_on(f"//{self.path}", b"")

        def do_GET(self) -> None:  # For a mirror on plain HTTP.
            url = urlsplit(self.path)
            lines = [f"GET {url._replace(scheme='', netloc='').geturl()} HTTP/1.1"]
            lines += [
                f"{name}: {value}"
                for name, value in self.headers.items()
                if not name.lower().startswith(("proxy-", "connection"))
            ]
            request = "\r\n".join([*lines, "Connection: close", "", ""])
            self._pass_on(self.path, request.encode("latin-1"))

        def _pass_on(self, address: str, request: bytes) -> None:
            given = self.headers.get("Proxy-Authorization", "").encode()
            if not secrets.compare_digest(given, authorization):
                self.send_error(HTTPStatus.PROXY_AUTHENTICATION_REQUIRED)
                return
            try:
                target = urlsplit(address)
                remote = _connect(proxy_url, target.hostname or "", target.port or 80)
            except (OSError, ValueError):
                self.send_error(HTTPStatus.BAD_GATEWAY, "The SOCKS proxy did not connect")
                return
            with remote, suppress(OSError):
                if request:
                    remote.sendall(request)
                else:
                    self.send_response(HTTPStatus.OK)
                    self.end_headers()
                _pump(self.connection, remote)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[POLL_SECONDS], daemon=True).start()
        try:
            yield f"http://{login}@127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _connect(proxy_url: str, host: str, port: int) -> socket.socket:
    """Have the proxy look up `host` and connect to it."""
    proxy = urlsplit(proxy_url)
    with ExitStack() as on_failure:
        remote = socket.create_connection((proxy.hostname, proxy.port or 1080), TIMEOUT_SECONDS)
        on_failure.enter_context(remote)

        def ask(*parts: bytes, reply_bytes: int = 2) -> bytes:
            remote.sendall(b"".join(parts))
            return _receive(remote, reply_bytes)

        refused = ask(bytes([_VERSION, 2, _NO_LOGIN, _LOGIN]))[1]
        if refused == _LOGIN:
            login = (unquote(part or "").encode() for part in (proxy.username, proxy.password))
            refused = ask(b"\1", *map(_counted, login))[1]
        if not refused:
            start = bytes([_VERSION, _CONNECT, 0, _HOST_NAME])
            where = _counted(host.encode("idna")), port.to_bytes(2, "big")
            _, refused, _, kind, first = ask(start, *where, reply_bytes=5)
        if refused:
            raise ConnectionRefusedError
        _receive(remote, {_IPV4: 3, _HOST_NAME: first}.get(kind, 15) + 2)  # Its own address.
        on_failure.pop_all()
    return remote


def _counted(field: bytes) -> bytes:
    return bytes([len(field)]) + field


def _receive(remote: socket.socket, count: int) -> bytes:
    received = b""
    while len(received) < count:
        if not (more := remote.recv(count - len(received))):
            raise ConnectionResetError
        received += more
    return received


def _pump(first: socket.socket, second: socket.socket) -> None:
    """Copy bytes both ways until either side closes."""
    with selectors.DefaultSelector() as selector:
        selector.register(first, selectors.EVENT_READ, (first, second))
        selector.register(second, selectors.EVENT_READ, (second, first))
        while True:
            for key, _ in selector.select():
                source, sink = key.data
                if not (chunk := source.recv(CHUNK_BYTES)):
                    return
                sink.sendall(chunk)
