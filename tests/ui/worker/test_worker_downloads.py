"""Fetching a Python, and proxies, against servers on the loopback interface."""

import base64
import hashlib
import io
import os
import select
import socket
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from driving import serve
from qgis.core import QgsFeedback, QgsNetworkAccessManager
from qgis.PyQt.QtNetwork import QNetworkProxy
from tilescribe.core.errors import WorkerError
from tilescribe.models import builds, devices
from tilescribe.ui import settings
from tilescribe.ui.worker import network, processes, pythons, socks

PYTHON = Path(os.environ["TILESCRIBE_PYTHON"])


@pytest.fixture(autouse=True)
def profile(monkeypatch, tmp_path):
    monkeypatch.setattr(settings, "data_folder", lambda: tmp_path)


def listen(stack, server):
    threading.Thread(target=stack.enter_context(server).serve_forever, args=[0.01]).start()
    stack.callback(server.shutdown)
    return server.server_address[1]


@pytest.fixture
def release(monkeypatch, stack):
    """A stand-in for the standalone builds' release. It keeps where each range began."""
    state = SimpleNamespace(
        member="python/bin/python3", extra=b"", ranges=True, limit=99, firsts=[]
    )

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w") as tar:
                tar.addfile(tarfile.TarInfo(state.member))
            status, body, span = 200, archive.getvalue() + state.extra, ""
            if "SUMS" in self.path:
                digest = hashlib.sha256(archive.getvalue()).hexdigest()
                body = f"{'0' * 64}  other\n{digest}  {pythons.archive_name()}\n".encode()
            elif len(state.firsts) >= state.limit:
                status = 404
            elif state.ranges and "Range" in self.headers:
                first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
                state.firsts.append(first)
                status = 206
                span, body = f"bytes {first}-{last}/{len(body)}", body[first : last + 1]
            self.send_response(status)
            self.send_header("Content-Length", len(body))
            self.send_header("Content-Range", span)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    port = listen(stack, ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    monkeypatch.setattr(pythons, "RELEASE_URL", f"http://127.0.0.1:{port}")
    monkeypatch.setattr(network, "PART_BYTES", 4000)
    return state


@pytest.mark.parametrize(
    ("system", "processor", "build", "program"),
    [
        ("linux", "x86_64", "x86_64-unknown-linux-gnu", "bin/python3"),
        ("darwin", "aarch64", "aarch64-apple-darwin", "bin/python3"),
        ("win32", "x86_64", "x86_64-pc-windows-msvc", "python.exe"),
    ],
)
def test_python_is_fetched_for_each_system(release, monkeypatch, system, processor, build, program):
    monkeypatch.setattr(pythons, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(devices, "this_machine", lambda: devices.Machine(system, processor))
    release.member = f"python/{program}"
    assert build in pythons.archive_name()
    python = pythons.fetch_python(QgsFeedback())
    assert (python.is_file(), python.as_posix().endswith(program)) == (True, True)


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_resumes(release, ranges):
    release.limit = 1
    with pytest.raises(WorkerError, match="try again, which resumes"):
        pythons.fetch_python(QgsFeedback())
    release.limit, release.ranges, release.firsts = 99, ranges, []
    assert pythons.fetch_python(QgsFeedback()).is_file()
    assert release.firsts == [4000, 8001] * ranges


@pytest.mark.parametrize(
    ("member", "extra", "message"),
    [("python/bin/python3", b"!", "checksum"), ("../escaped", b"", "outside the archive")],
)
def test_a_bad_download_is_refused(release, tmp_path, member, extra, message):
    release.member, release.extra = member, extra
    with pytest.raises(WorkerError, match=message):
        pythons.fetch_python(QgsFeedback())
    assert not list(tmp_path.iterdir())


def test_a_python_for_another_processor_is_passed_over(monkeypatch):
    """As is an Intel Homebrew's on Apple silicon."""
    monkeypatch.setattr(pythons, "candidates", lambda: [PYTHON])
    assert pythons.provide(builds.CPU, False, QgsFeedback(), print) == PYTHON
    monkeypatch.setattr(devices, "this_machine", lambda: devices.Machine("darwin", "another"))
    with pytest.raises(WorkerError, match=r"Python 3\.10 to 3\.13"):
        pythons.provide(builds.CPU, False, QgsFeedback(), print)


@pytest.fixture
def use_proxy(stack):
    manager = QgsNetworkAccessManager.instance()
    stack.callback(
        manager.setFallbackProxyAndExcludes, QNetworkProxy(manager.fallbackProxy()), [], []
    )
    return lambda kind, port, password: manager.setFallbackProxyAndExcludes(
        QNetworkProxy(kind, "127.0.0.1", port, "ann", password), [], []
    )


def test_children_get_qgiss_proxy_and_not_its_python(use_proxy, monkeypatch):
    monkeypatch.setenv("PYTHONHOME", "/nowhere")
    use_proxy(QNetworkProxy.ProxyType.HttpProxy, 3128, "p@ss")
    script = "import os; assert os.environ['HTTPS_PROXY'] == 'http://ann:p%40ss@127.0.0.1:3128'"
    command = [PYTHON, "-c", f"{script}; print(os.environ['HTTPS_PROXY'])"]
    assert processes.run(command, QgsFeedback()) == (0, ["http://127.0.0.1:3128"])


@pytest.fixture
def socks_proxy(stack):
    """A SOCKS 5 server that wants a login, and the address of an index that it will connect to."""
    page = b'<a href="thing-1.0-py3-none-any.whl">thing</a>'
    index = urlsplit(
        stack.enter_context(serve(lambda _: (200, {"Content-Type": "text/html"}, page)))
    )
    asked = []

    class Handler(StreamRequestHandler):
        def counted(self):
            return self.rfile.read(self.rfile.read(1)[0])

        def handle(self):
            self.rfile.read(1), self.counted()
            self.wfile.write(b"\5\2")
            if (self.rfile.read(1), self.counted(), self.counted()) != (b"\1", b"ann", b"p@ss"):
                self.wfile.write(b"\1\1")
                return
            self.wfile.write(b"\1\0")
            self.rfile.read(4)
            asked.append((self.counted().decode(), int.from_bytes(self.rfile.read(2), "big")))
            with socket.create_connection((index.hostname, index.port)) as remote:
                self.wfile.write(b"\5\0\0\1" + bytes(6))
                ends = {remote: self.connection, self.connection: remote}
                while chunk := (source := select.select(ends, [], [])[0][0]).recv(4096):
                    ends[source].sendall(chunk)

    port = listen(stack, ThreadingTCPServer(("127.0.0.1", 0), Handler))
    return SimpleNamespace(port=port, index=index, asked=asked, page=page)


@pytest.mark.slow
def test_pip_reaches_its_index_through_a_socks_proxy(use_proxy, socks_proxy, monkeypatch):
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    use_proxy(QNetworkProxy.ProxyType.Socks5Proxy, socks_proxy.port, "p@ss")
    pip = [PYTHON, "-I", "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]
    index = ["index", "versions", "thing", "--index-url", socks_proxy.index.geturl()]
    assert "thing (1.0)" in processes.run([*pip, *index], QgsFeedback())[1]
    assert socks_proxy.asked == [("127.0.0.1", socks_proxy.index.port)]


@pytest.mark.parametrize(
    ("password", "knows_login", "status"),
    [("p%40ss", True, b"200"), ("wrong", True, b"502"), ("p%40ss", False, b"407")],
)
def test_the_relay_tunnels_only_for_those_who_log_in(socks_proxy, password, knows_login, status):
    proxy = {"https_proxy": f"socks5h://ann:{password}@127.0.0.1:{socks_proxy.port}"}
    with socks.without_socks(proxy) as variables:
        relay = urlsplit(variables["https_proxy"])
        login = base64.b64encode(f"{relay.username}:{relay.password * knows_login}".encode())
        with socket.create_connection((relay.hostname, relay.port)) as tunnel:
            line = f"CONNECT {socks_proxy.index.netloc} HTTP/1.1\r\n".encode()
            tunnel.sendall(line + b"Proxy-Authorization: Basic " + login + b"\r\n\r\n")
            assert tunnel.recv(4096).split()[1] == status
            if status == b"200":
                tunnel.sendall(b"GET / HTTP/1.0\r\n\r\n")
                assert b"".join(iter(lambda: tunnel.recv(4096), b"")).endswith(socks_proxy.page)
