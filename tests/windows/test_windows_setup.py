"""Set-up, repair and the piped worker, from real wheels."""

import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from made import ground
from tilescribe.core.captioning.captioner import Hardware
from tilescribe.core.errors import WorkerError
from tilescribe.models import builds, devices
from tilescribe.models.folder import ModelFolder
from tilescribe.ui import settings
from tilescribe.ui.worker import environment, folders, pythons
from tilescribe.ui.worker.client import WorkerCaptioner

WHEELS = Path(os.environ["TILESCRIBE_WHEELS"])
BARE_PYTHON = Path(os.environ["TILESCRIBE_BARE_PYTHON"])  # A copy, which a test may remove.
FEEDBACK = SimpleNamespace(isCanceled=lambda: False, setProgress=lambda _: None)
CHIPS = ground(224, 224).transpose(1, 2, 0)[None]


@pytest.fixture(autouse=True)
def profile(monkeypatch, tmp_path):
    monkeypatch.setattr(settings, "data_folder", lambda: tmp_path / "Анна 地图 é" / "tilescribe")
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def bare_python(monkeypatch):
    monkeypatch.setattr(pythons, "candidates", lambda: [BARE_PYTHON / "python.exe"])
    return BARE_PYTHON


def start_worker():
    return WorkerCaptioner(environment.require_python(), ModelFolder.find(), Hardware(), FEEDBACK)


def test_set_up_and_repair_while_a_run_goes_on(bare_python):
    assert "ONNX Runtime on the CPU" in environment.install(builds.CPU, WHEELS, FEEDBACK, print)
    first = folders.current()
    with start_worker() as running:
        said = running.describe(CHIPS)
        with pytest.raises(WorkerError, match="in use"):
            environment.remove()
        report = environment.install(builds.CPU, WHEELS, FEEDBACK, print)
        assert "still uses the earlier worker" in report
        assert running.describe(CHIPS) == said
    with start_worker() as repaired:
        assert repaired.describe(CHIPS)[0].caption == said[0].caption
    assert folders.current() != first

    bare_python.rename(bare_python.with_name("upgraded"))
    with pytest.raises(WorkerError, match=r"has gone.* Repair"):
        environment.require_python()
    environment.remove()
    assert not list(settings.data_folder().iterdir())


def test_a_python_that_is_not_on_the_path_comes_before_qgiss_own(monkeypatch, tmp_path):
    import winreg

    def query(hive, key):
        if (hive, key) != (
            winreg.HKEY_CURRENT_USER,
            r"Software\Python\PythonCore\3.12\InstallPath",
        ):
            raise FileNotFoundError
        return str(tmp_path)

    monkeypatch.setattr(winreg, "QueryValue", query)
    assert list(pythons.candidates()) == [tmp_path / "python.exe"]
    last_resort = pythons.provide(builds.CPU, False, FEEDBACK, print)
    assert last_resort == Path(sys.prefix, "python.exe")


def test_the_machine_is_recognised():
    assert devices.this_machine()[:2] == ("win32", "x86_64")
