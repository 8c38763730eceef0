"""Finding and downloading frozen backbones, from a loopback stand-in for the hub."""

import hashlib
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from huggingface_hub import constants
from safetensors.numpy import load_file, save
from tilescribe.core.errors import Cancelled, ModelError
from tilescribe.models import download, hub

NUMBERS = np.random.default_rng(0).random((4, 50_000), dtype=np.float32)
TOWER = {"image.bias": NUMBERS[0], "image.weight": NUMBERS[1]}
WHOLE = save({"audio.weight": NUMBERS[2], **TOWER, "text.weight": NUMBERS[3]}, {"format": "pt"})
TOWER_FILE = save(TOWER)
WEIGHTS = download.Published(
    name="tiny",
    title="Tiny",
    repository="maker/tiny",
    revision="a" * 40,
    prefix="image.",
    size_bytes=len(TOWER_FILE),
    sha256=hashlib.sha256(TOWER_FILE).hexdigest(),
)


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Keeps the length of each range asked for after the header. Tests change how it answers."""
    state = SimpleNamespace(file=WHOLE, status=206, hang_up_after=None, asked=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            body = state.file[first : last + 1]
            state.asked += [len(body)] * bool(first)
            known = self.path == f"/maker/tiny/resolve/{WEIGHTS.revision}/model.safetensors"
            self.send_response(state.status if known else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[: state.hang_up_after if first else None])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{http.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets é 地"))
        monkeypatch.setattr(download, "CHUNK_BYTES", 50_000)
        yield state
        http.shutdown()


def test_only_the_wanted_tensors_are_downloaded_and_only_once(server, capsys):
    path = hub.fetch(WEIGHTS)
    np.testing.assert_equal(load_file(path), TOWER)
    printed = capsys.readouterr()
    assert printed.err.startswith("Downloading Tiny (0 MB)")
    assert not printed.out
    assert (hub.fetch(WEIGHTS), server.asked, capsys.readouterr().err) == (path, [400_000], "")


def test_a_cancelled_download_resumes(server):
    def cancel(done):
        if done > 150_000:
            raise Cancelled

    with pytest.raises(Cancelled):
        hub.fetch(WEIGHTS, cancel)
    assert hub.find(WEIGHTS) is None
    shown = []
    assert hub.fetch(WEIGHTS, shown.append).read_bytes() == TOWER_FILE
    assert server.asked == [400_000, 250_000]
    assert shown == list(range(len(TOWER_FILE) - 250_000, len(TOWER_FILE) + 1, 50_000))


def test_a_dropped_connection_is_explained_and_resumes(server):
    server.hang_up_after = 300_000
    with pytest.raises(ModelError, match=r"cannot be downloaded .* network .* TILESCRIBE_TINY"):
        hub.fetch(WEIGHTS)
    assert hub.fetch(WEIGHTS).read_bytes() == TOWER_FILE
    assert server.asked == [400_000, 100_000]


@pytest.mark.parametrize("kept", [3, 20, len(TOWER_FILE)])
def test_it_resumes_from_within_the_header_and_from_the_very_end(kept):
    path = hub.fetch(WEIGHTS)
    path.unlink()
    path.with_suffix(".partial").write_bytes(TOWER_FILE[:kept])
    assert hub.fetch(WEIGHTS).read_bytes() == TOWER_FILE


def test_two_at_once_download_it_once(server):
    with ThreadPoolExecutor(2) as pool:
        paths = list(pool.map(lambda _: hub.fetch(WEIGHTS, lambda _: None), range(2)))
    assert [path.read_bytes() for path in paths] == [TOWER_FILE] * 2
    assert server.asked == [400_000]


@pytest.mark.parametrize(
    "wrong", [WHOLE.replace(NUMBERS[1].tobytes(), bytes(200_000)), b"<html>"], ids=["data", "all"]
)
def test_other_bytes_are_refused_and_not_kept(server, wrong):
    server.file = wrong
    with pytest.raises(ModelError, match="does not match its checksum"):
        hub.fetch(WEIGHTS)
    server.file = WHOLE
    assert hub.fetch(WEIGHTS).read_bytes() == TOWER_FILE


@pytest.mark.parametrize(("status", "cause"), [(200, "does not send parts"), (503, "503")])
def test_a_server_that_will_not_serve_is_explained(server, status, cause):
    server.status = status
    with pytest.raises(ModelError, match=f"{cause}.* set TILESCRIBE_TINY"):
        hub.fetch(WEIGHTS)


def test_a_full_disk_is_found_before_the_download(server, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=399_000))
    with pytest.raises(ModelError, match=r"too full.* Make room .* HF_HOME"):
        hub.fetch(WEIGHTS)
    assert not server.asked


def test_the_whole_file_in_the_hubs_cache_is_used(tmp_path):
    cached = tmp_path / "hub/models--maker--tiny/snapshots" / WEIGHTS.revision / "model.safetensors"
    cached.parent.mkdir(parents=True)
    cached.write_bytes(WHOLE)
    assert hub.fetch(WEIGHTS) == cached
    assert hub.find(replace(WEIGHTS, revision="b" * 40)) is None


def test_a_variable_names_a_folder_in_place_of_the_hub(monkeypatch, tmp_path):
    monkeypatch.setenv("TILESCRIBE_TINY", str(tmp_path))
    with pytest.raises(ModelError, match=r"has no model\.safetensors: set TILESCRIBE_TINY"):
        hub.fetch(WEIGHTS)
    (tmp_path / "model.safetensors").write_bytes(WHOLE)
    assert hub.fetch(WEIGHTS) == tmp_path / "model.safetensors"


def test_a_download_is_hashed_again_only_once_it_has_changed(monkeypatch):
    """The content that is passed differs from the file's, to show whether it was looked at."""
    path, good, bad = hub.fetch(WEIGHTS), memoryview(TOWER_FILE), memoryview(TOWER_FILE[:-4])
    assert [download.is_intact(WEIGHTS, path, content) for content in (good, bad)] == [True, False]
    monkeypatch.setattr(download, "SETTLED_SECONDS", -9)
    assert [download.is_intact(WEIGHTS, path, content) for content in (good, bad)] == [True, True]
    os.utime(path, (1, 1))
    assert [download.is_intact(WEIGHTS, path, bad) for _ in range(2)] == [False, False]


def test_a_users_own_copy_is_always_hashed_and_its_folder_left_alone(monkeypatch, tmp_path):
    monkeypatch.setattr(download, "SETTLED_SECONDS", -9)
    (path := tmp_path / "model.safetensors").write_bytes(WHOLE)
    assert download.is_intact(WEIGHTS, path, memoryview(WHOLE))
    assert list(tmp_path.iterdir()) == [path]


def test_imagenet_weights_are_checked_too(monkeypatch, tmp_path):
    (path := tmp_path / "model.safetensors").write_bytes(WHOLE)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: str(path))
    with pytest.raises(ModelError, match="B0 does not match its checksum"):
        hub.b0_weights()
    monkeypatch.setattr(hub, "B0_SHA256", hashlib.sha256(WHOLE).hexdigest())
    assert hub.b0_weights() == path
