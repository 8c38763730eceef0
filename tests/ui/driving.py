"""Helpers that wait on QGIS's event loop, and servers on the loopback interface."""

import os
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from qgis.PyQt.QtCore import QCoreApplication, QEvent, QTimer


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        QCoreApplication.processEvents()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        time.sleep(0.005)


def settle(dock):
    """Wait until the dock has nothing running and nothing about to."""

    def idle():
        children = [child for panel in (dock.caption, dock.search) for child in panel.children()]
        waiting = any(isinstance(child, QTimer) and child.isActive() for child in children)
        return not (waiting or dock.tasks.busy)

    wait_until(idle)


def worker_pids():
    """This process's children that run the worker."""
    pids = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            ours = f"PPid:\t{os.getpid()}\n" in (folder / "status").read_text()
            pids += [int(folder.name)] * (
                ours and b"worker/start.py" in (folder / "cmdline").read_bytes()
            )
        except OSError:
            continue
    return pids


@contextmanager
def serve(answer):
    """Yields a server's URL. `answer` turns a path into a status, headers and bytes."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self.path)
            self.send_response(status)
            defaults = {"Content-Length": len(body), "Cache-Control": "no-store"}
            for name, value in (defaults | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
