import os
import subprocess
from pathlib import Path
from zipfile import ZipFile

import pytest
from driving import settle, wait_until
from made import ground
from qgis.core import QgsFeedback, QgsProcessingFeedback
from qgis.PyQt.QtWidgets import QApplication
from tilescribe.core.captioning.captioner import Hardware
from tilescribe.core.errors import WorkerError
from tilescribe.models import builds, devices
from tilescribe.models.devices import Gpu, Machine
from tilescribe.models.folder import ModelFolder
from tilescribe.ui import settings
from tilescribe.ui.algorithms.doctor import Doctor
from tilescribe.ui.project.layers import tile_layers
from tilescribe.ui.worker import environment, folders, pythons, teaching
from tilescribe.ui.worker.client import WorkerCaptioner

MODERN, ANCIENT = Gpu("RTX 4060", (8, 9), (13, 0)), Gpu("GTX 750", (5, 0), (12, 2))
CHIPS = ground(224, 224).transpose(1, 2, 0)[None]
PYTHON = Path(os.environ["TILESCRIBE_PYTHON"])


@pytest.fixture(autouse=True)
def no_worker(monkeypatch, tmp_path):
    monkeypatch.delenv("TILESCRIBE_PYTHON")
    monkeypatch.setattr(settings, "data_folder", lambda: tmp_path / "pro file é 地")
    monkeypatch.setattr(pythons, "candidates", lambda: [tmp_path / "missing", PYTHON])


def libraries():
    ask = [PYTHON, "-I", "-c", "import site; print(site.getsitepackages()[0])"]
    return subprocess.check_output(ask, text=True, env={})


def make_wheels(folder, *, working):
    """Wheels that only point at the tests' own libraries, so that nothing is downloaded."""
    folder.mkdir()
    for name in ("numpy", "safetensors", "onnxruntime"):
        with ZipFile(folder / f"{name}-99-py3-none-any.whl", "w") as wheel:
            info = f"{name}-99.dist-info"
            wheel.writestr(f"{name}.pth", libraries() if working else "")
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 99\n"
            )
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
    return str(folder)


def use_gpu(monkeypatch, gpu, system="linux"):
    monkeypatch.setattr(devices, "this_machine", lambda: Machine(system, "x86_64", gpu))


def make_environment(name):
    """A working environment, as release 0.1.0 left one if its name is "worker"."""
    folder = settings.data_folder() / name
    subprocess.run([PYTHON, "-I", "-m", "venv", "--without-pip", folder], check=True, env={})
    next(folder.glob("lib/*/site-packages")).joinpath("ours.pth").write_text(libraries())
    return folder


def start_worker(python, device="auto"):
    return WorkerCaptioner(python, ModelFolder.find(), Hardware(device), QgsFeedback())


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
    parts = (
        "QGIS 3",
        "Worker: the CPU build, Python 3",
        "Last error: The worker stopped",
        "Caption of",
    )
    assert [part for part in parts if part not in report] == []
    dialog.remove_button.click()
    settle(dock)
    assert not list(settings.data_folder().iterdir())


@pytest.mark.slow
def test_cancelling_leaves_nothing(dock, tmp_path):
    dialog = dock.readiness.open_setup()
    dialog.wheels.setFilePath(make_wheels(tmp_path / "wheels", working=True))
    dialog.install_button.click()
    wait_until((settings.data_folder() / "worker-1").exists)
    dialog.cancel_button.click()
    settle(dock)
    assert dialog.status.text().startswith("Cancelled")
    assert not list(settings.data_folder().iterdir())


@pytest.mark.slow
def test_a_worker_in_use_outlives_its_replacement_and_refuses_removal():
    old = make_environment("worker")
    with start_worker(environment.require_python()) as running:
        with pytest.raises(WorkerError, match="in use"):
            environment.remove()
        folders.adopt(new := make_environment("worker-1"), builds.CPU)
        assert folders.sweep(keep=folders.current()) == [old]
        assert running.describe(CHIPS)[0].caption
    assert (folders.sweep(keep=folders.current()), old.exists()) == ([], False)
    assert environment.require_python() == folders.python_in(new)


def test_a_worker_whose_python_has_gone_asks_for_repair(dock, tmp_path):
    python = folders.python_in(make_environment("worker"))
    python.unlink()
    python.symlink_to(tmp_path / "QGIS 3.40" / "python3")
    with pytest.raises(WorkerError, match=r"has gone.* upgraded.* Repair"):
        environment.require_python()
    dock.readiness.then(ModelFolder.find(), lambda: pytest.fail("It ran."))
    dialog = dock.readiness.dialog
    assert (dialog.install_button.text(), "has gone" in dialog.status.text()) == ("Repair", True)


@pytest.mark.parametrize(
    ("system", "gpu", "enabled", "checked", "shown"),
    [
        ("linux", None, False, False, "No GPU was found"),
        ("linux", MODERN, True, True, f"CUDA 13: about {builds.CUDA_13.download_mb} MB"),
        ("linux", ANCIENT, False, False, "GTX 750 is not used: it is older"),
        ("win32", None, True, False, "DirectML"),
        ("win32", ANCIENT, True, True, "Found: GTX 750"),
    ],
)
def test_the_build_that_fits_is_offered(dock, monkeypatch, system, gpu, enabled, checked, shown):
    use_gpu(monkeypatch, gpu, system)
    dialog = dock.readiness.open_setup()
    assert (dialog.gpu.isEnabled(), dialog.gpu.isChecked()) == (enabled, checked)
    assert dialog.cpu.isChecked() != checked
    assert shown in dialog.gpu.text() + dialog.gpu_note.text()


@pytest.mark.parametrize(
    ("gpu", "asked", "build"),
    [
        (MODERN, {}, "CUDA 13"),
        (MODERN, {"GPU": False}, "CPU"),
        (ANCIENT, {}, "CPU"),
        (None, {}, "CPU"),
    ],
)
def test_the_algorithm_installs_the_build_that_fits(process, monkeypatch, gpu, asked, build):
    use_gpu(monkeypatch, gpu)
    monkeypatch.setattr(environment, "install", lambda build, *_: build.name)
    assert process("setup", **asked)["REPORT"] == build


@pytest.mark.slow
def test_a_worker_that_a_gpu_crashes_starts_again_on_the_cpu(monkeypatch):
    use_gpu(monkeypatch, MODERN)
    folder = make_environment("worker")
    crash = "import ctypes, os; real = ctypes.CDLL; ctypes.CDLL = lambda name, *rest, **more: "
    crash += "os._exit(139) if name == 'libcuda.so.1' else real(name, *rest, **more)"
    next(folder.glob("lib/*/site-packages")).joinpath("driver.pth").write_text(
        f"import os; exec({crash!r}, {{}})"
    )
    with start_worker(folders.python_in(folder)) as worker:
        assert worker.device == "ONNX Runtime on the CPU"
        assert worker.notices == [
            "RTX 4060 is not used: the worker crashed as it tried it (status 139)."
        ]
    with pytest.raises(WorkerError, match="status 139"):
        start_worker(folders.python_in(folder), "cuda")


@pytest.mark.parametrize(
    ("device", "passed", "first_install"),
    [
        ("auto", "auto", builds.TORCH_CUDA_13.requirement),
        ("cpu", "cpu", "--index-url"),
        ("directml", "cpu", "--index-url"),
    ],
)
def test_teaching_obeys_the_device_setting(monkeypatch, tmp_path, device, passed, first_install):
    use_gpu(monkeypatch, MODERN)
    folders.adopt(make_environment("worker-1"), builds.CUDA_13)
    settings.DEVICE.set(device)
    installs, commands = [], []
    monkeypatch.setattr(teaching, "pip_install", lambda _, names, *__: installs.append(names))
    monkeypatch.setattr(teaching, "run", lambda c, *_: commands.append(c) or ("-c" in c, []))
    teaching.teach_in_worker(ModelFolder.find(), tmp_path, tmp_path, QgsProcessingFeedback())
    assert (installs[0][0], commands[-1][-1]) == (first_install, passed)


def test_the_doctor_reports_a_missing_worker(plugin):
    import processing

    result = processing.run(Doctor().create(), {})
    assert (result["WORKS"], "fails: The worker is not set up" in result["REPORT"]) == (False, True)


def test_a_python_of_the_users_own_is_checked_before_it_is_kept(dock, tmp_path):
    dialog = dock.readiness.open_setup()
    for python, kept in ((tmp_path / "no python", None), (PYTHON, PYTHON)):
        dialog.python.setFilePath(str(python))
        dialog.install_button.click()
        settle(dock)
        assert environment.worker_python() == kept
