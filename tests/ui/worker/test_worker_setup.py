import hashlib
import io
import os
import re
import subprocess
import tarfile
from pathlib import Path
from zipfile import ZipFile

import pytest
from driving import serve, settle, wait_until
from qgis.core import QgsFeedback, QgsNetworkAccessManager
from qgis.PyQt.QtNetwork import QNetworkProxy
from qgis.PyQt.QtWidgets import QApplication
from tilescribe.core.errors import WorkerError
from tilescribe.ui import settings
from tilescribe.ui.project.layers import tile_layers
from tilescribe.ui.worker import environment, processes, pythons, teaching

PYTHON = Path(os.environ["TILESCRIBE_PYTHON"])


@pytest.fixture(autouse=True)
def no_worker(monkeypatch, tmp_path):
    monkeypatch.delenv("TILESCRIBE_PYTHON")
    monkeypatch.setattr(settings, "data_folder", lambda: tmp_path / "pro file é 地")
    monkeypatch.setattr(pythons, "candidates", lambda: [tmp_path / "missing", PYTHON])


def make_wheels(folder, *, working):
    """Wheels that only point at the tests' own libraries, so that nothing is downloaded."""
    ask = [PYTHON, "-I", "-c", "import site; print(site.getsitepackages()[0])"]
    libraries = subprocess.check_output(ask, text=True, env={})
    folder.mkdir()
    for name in environment.packages(gpu=False):
        with ZipFile(folder / f"{name}-99-py3-none-any.whl", "w") as wheel:
            info = f"{name}-99.dist-info"
            wheel.writestr(f"{name}.pth", libraries if working else "")
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 99\n"
            )
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
    return str(folder)


def test_pip_is_held_to_the_versions_that_the_package_needs(monkeypatch):
    # The only wheel of efficientnet-pytorch is 0.3.0, which cannot build the encoder.
    commands = []
    monkeypatch.setattr(environment, "run", lambda command, *_: commands.append(command) or (0, []))
    names = {*environment.packages(gpu=True), *teaching.PACKAGES}
    environment.pip_install(PYTHON, sorted(names), QgsFeedback(), print)
    project = (Path(__file__).parents[3] / "pyproject.toml").read_text()
    needed = {pin for pin, name in re.findall(r'"(([\w-]+)>=[\d.]+)"', project) if name in names}
    assert "efficientnet-pytorch>=0.7.1" in needed
    assert needed <= set(commands[0])


@pytest.mark.slow
def test_a_first_run_sets_up_the_worker_which_survives_a_bad_repair(
    imagery, dock, tmp_path, monkeypatch
):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    dock.caption.caption_button.click()
    dialog = dock.readiness.dialog
    dialog.cpu.setChecked(True)
    dialog.wheels.setFilePath(make_wheels(tmp_path / "wheels", working=True))
    dialog.install_button.click()
    settle(dock)
    assert dialog.status.text().startswith("The worker is ready: ONNX Runtime on the CPU.")
    assert tile_layers()[0].featureCount() == 6

    dialog = dock.readiness.open_setup()
    assert dialog.install_button.text() == "Repair"
    dialog.cpu.setChecked(True)
    dialog.wheels.setFilePath(make_wheels(tmp_path / "empty wheels", working=False))
    dialog.install_button.click()
    settle(dock)
    assert "No module named 'numpy'" in dialog.status.text()
    dialog.copy_button.click()
    settle(dock)
    report = QApplication.clipboard().text()
    assert all(
        part in report
        for part in ("QGIS 3", "The worker is ready", "Last error: The worker stopped")
    )
    dialog.remove_button.click()
    settle(dock)
    assert environment.worker_python() is None


@pytest.mark.slow
def test_cancelling_leaves_nothing(dock, tmp_path):
    dialog = dock.readiness.open_setup()
    dialog.wheels.setFilePath(make_wheels(tmp_path / "wheels", working=True))
    dialog.install_button.click()
    wait_until((settings.data_folder() / "worker.new").exists)
    dialog.cancel_button.click()
    settle(dock)
    assert dialog.status.text().startswith("Cancelled")
    assert not list(settings.data_folder().iterdir())


@pytest.mark.parametrize("gpu", [None, "cuda"])
def test_the_gpu_build_is_preselected_where_there_is_a_gpu(dock, monkeypatch, gpu):
    monkeypatch.setattr("tilescribe.ui.worker.dialog.likely_gpu", lambda: gpu)
    assert dock.readiness.open_setup().gpu.isChecked() == bool(gpu)


def test_a_python_of_the_users_own_is_checked_before_it_is_kept(dock, tmp_path):
    dialog = dock.readiness.open_setup()
    for python, kept in ((tmp_path / "no python", None), (PYTHON, PYTHON)):
        dialog.python.setFilePath(str(python))
        dialog.install_button.click()
        settle(dock)
        assert environment.worker_python() == kept


@pytest.fixture
def release(monkeypatch, stack):
    """A loopback stand-in for the standalone builds' release."""

    def publish(member, *, corrupt=False):
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            tar.addfile(tarfile.TarInfo(member))
        sums = f"{hashlib.sha256(archive.getvalue()).hexdigest()}  {pythons.archive_name()}\n"
        body = archive.getvalue() + b"!" * corrupt
        server = serve(
            lambda path: (
                200,
                {"Content-Type": "text/plain"},
                sums.encode() if "SUMS" in path else body,
            )
        )
        monkeypatch.setattr(pythons, "RELEASE_URL", stack.enter_context(server))

    return publish


@pytest.mark.parametrize(
    ("system", "machine", "build", "program"),
    [
        ("linux", "x86_64", "x86_64-unknown-linux-gnu", "bin/python3"),
        ("darwin", "arm64", "aarch64-apple-darwin", "bin/python3"),
        ("win32", "AMD64", "x86_64-pc-windows-msvc", "python.exe"),
    ],
)
def test_python_is_fetched_for_each_system(
    release, monkeypatch, tmp_path, system, machine, build, program
):
    monkeypatch.setattr(pythons, "sys", type("sys", (), {"platform": system}))
    monkeypatch.setattr("platform.machine", lambda: machine)
    release(f"python/{program}")
    assert build in pythons.archive_name()
    assert pythons.fetch_python(tmp_path / "python", QgsFeedback()) == tmp_path / "python" / program
    assert (tmp_path / "python" / program).is_file()


@pytest.mark.parametrize(
    ("member", "corrupt", "message"),
    [("python/bin/python3", True, "checksum"), ("../escaped", False, "outside the archive")],
)
def test_a_bad_download_is_refused(release, tmp_path, member, corrupt, message):
    release(member, corrupt=corrupt)
    with pytest.raises(WorkerError, match=message):
        pythons.fetch_python(tmp_path / "python", QgsFeedback())
    assert not list(tmp_path.iterdir())


def test_children_get_qgiss_proxy_and_not_its_python(monkeypatch):
    manager = QgsNetworkAccessManager.instance()
    before = QNetworkProxy(manager.fallbackProxy())
    proxy = QNetworkProxy(QNetworkProxy.ProxyType.HttpProxy, "127.0.0.1", 3128, "ann", "p@ss")
    monkeypatch.setenv("PYTHONHOME", "/nowhere")
    manager.setFallbackProxyAndExcludes(proxy, [], [])
    try:
        script = "import os; assert os.environ['HTTPS_PROXY'] == 'http://ann:p%40ss@127.0.0.1:3128'"
        status, lines = processes.run(
            [PYTHON, "-c", f"{script}; print(os.environ['HTTPS_PROXY'])"], QgsFeedback()
        )
    finally:
        manager.setFallbackProxyAndExcludes(before, [], [])
    assert (status, lines) == (0, ["http://127.0.0.1:3128"])
