"""Imagery over HTTP: a stalled request ends and is tried again, and a dead server is left alone."""

import os
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from awkward import tiles_of, town
from made import write_raster
from tilescribe.core.errors import ReadError
from tilescribe.core.imagery import remote

# A process of its own, since GDAL may hold the interpreter's lock while it waits.
SERVER = """
import http.server, re, sys, threading
content, stalled = open(sys.argv[1], "rb").read(), []

class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if not self.path.endswith(".tif"):
            return self.send_error(404)
        asked = re.findall(r"\\d+", self.headers["Range"] or f"0-{len(content)}")
        start, stop = int(asked[0]), min(int(asked[1]) + 1, len(content))
        if self.headers["Range"] and stop == len(content) and not stalled:
            stalled.append(start)
            threading.Event().wait()
        self.send_response(206 if self.headers["Range"] else 200)
        self.send_header("Content-Range", f"bytes {start}-{stop - 1}/{len(content)}")
        self.send_header("Content-Length", stop - start)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content[start:stop])

    do_HEAD = do_GET

server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.mark.slow
def test_a_stalled_request_is_tried_again(caption, tmp_path, monkeypatch):
    monkeypatch.setitem(remote.HTTP_OPTIONS, "GDAL_HTTP_LOW_SPEED_TIME", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    raster = write_raster(tmp_path / "far.tif", pixels := town(672, 448))
    command = [os.getenv("TILESCRIBE_PYTHON", sys.executable), "-I", "-c", SERVER, raster]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            done = caption(f"/vsicurl/http://127.0.0.1:{int(server.stdout.readline())}/far.tif")
        finally:
            server.kill()
    assert np.array_equal(done.chips, tiles_of(pixels))


def test_a_dead_server_is_tried_only_now_and_then(monkeypatch):
    clock, patience, tried = SimpleNamespace(now=0), remote.Patience(), []
    monkeypatch.setattr(remote, "time", SimpleNamespace(monotonic=lambda: clock.now))
    while clock.now < 300:
        with suppress(ReadError), patience.reading():
            tried.append(clock.now)
            clock.now += 39
            raise ReadError("timed out")
        clock.now += 1
    assert tried == [0, 40, 134, 228]
