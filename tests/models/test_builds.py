"""Finding a machine's GPU, and the libraries that fit it."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest
from tilescribe.core.errors import WorkerError
from tilescribe.models import builds, devices
from tilescribe.models.devices import Gpu, Machine


def linux(capability, cuda, processor="x86_64"):
    return Machine("linux", processor, Gpu("The card", capability, cuda))


@pytest.mark.parametrize(
    ("machine", "build", "torch"),
    [
        (linux((8, 9), (13, 0)), builds.CUDA_13, builds.TORCH_CUDA_13),
        (linux((7, 5), (12, 2)), builds.CUDA_12, builds.TORCH_CUDA_12),
        (linux((7, 0), (13, 0)), builds.CUDA_12, builds.TORCH_CUDA_12),
        (linux((6, 1), (13, 0)), builds.CUDA_12, builds.TORCH_LINUX_CPU),
        (Machine("win32", "x86_64", Gpu("Radeon")), builds.DIRECTML, builds.TORCH_PLAIN),
        (Machine("darwin", "aarch64", Gpu("Apple")), builds.CORE_ML, builds.TORCH_PLAIN),
    ],
)
def test_the_build_fits_the_card_and_its_driver(machine, build, torch):
    assert (builds.gpu_build(machine), builds.torch_for(build, machine)) == (build, torch)
    assert not any("torch" in name for name in builds.requirements(build, machine))
    assert build.runtime[0] in builds.explain_unused_gpu(machine)


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        (linux((8, 6), (11, 8)), "driver is too old"),
        (linux((5, 2), (12, 4)), "older than"),
        (linux((8, 7), (12, 6), "aarch64"), "no CUDA build for aarch64"),
        (linux((0, 0), (0, 0)), "NVIDIA's own driver"),
    ],
)
def test_a_card_that_no_build_fits_is_named_and_no_install_is_advised(machine, cause):
    notice = builds.explain_unused_gpu(machine)
    assert re.match(f"The card is not used: .*{cause}", notice)
    assert "install" not in notice


def test_an_intel_mac_captions_but_is_told_that_it_cannot_teach():
    mac = Machine("darwin", "x86_64")
    assert builds.pythons_for(builds.CPU, mac) == [12, 13, 11, 10]
    with pytest.raises(WorkerError, match="Intel Mac"):
        builds.torch_for(builds.CPU, mac)


def test_set_up_asks_for_the_minimum_versions_of_the_package():
    project = (Path(__file__).parents[2] / "pyproject.toml").read_text()
    names = builds.NUMPY, builds.SAFETENSORS, builds.HUB, builds.ONNX_RUNTIME, builds.TORCH
    declared = re.findall(r'"([\w-]+>=[\d.]+)', project)
    assert {*names, *builds.TEACHING} <= set(declared)


@pytest.fixture
def detect(monkeypatch, tmp_path):
    def detect(system, machine, version="", driver=None):
        def load(name):
            if not driver:
                raise OSError(name)
            return driver

        monkeypatch.setattr(devices, "sys", SimpleNamespace(platform=system))
        told = SimpleNamespace(
            system=system.title, machine=lambda: machine, version=lambda: version
        )
        monkeypatch.setattr(devices, "platform", told)
        monkeypatch.setattr(devices.ctypes, "CDLL", load)
        monkeypatch.setattr(devices, "PCI_DEVICES", tmp_path)
        return devices.this_machine.__wrapped__()

    return detect


@pytest.mark.parametrize(("status", "gpu"), [(0, Gpu("GTX 1660", (7, 5), (12, 4))), (100, None)])
def test_the_drivers_library_names_the_card(detect, status, gpu):
    driver = SimpleNamespace(
        cuInit=lambda _: status,
        cuDeviceGet=lambda *_: 0,
        cuDeviceGetName=lambda name, *_: setattr(name, "value", b"GTX 1660"),
        cuDriverGetVersion=lambda version: version.__setitem__(0, 12040),
        cuDeviceGetAttribute=lambda value, key, _: value.__setitem__(0, {75: 7, 76: 5}[key]),
    )
    assert detect("linux", "x86_64", driver=driver).gpu == gpu


def test_a_card_with_no_cuda_driver_is_found_on_the_bus(detect, tmp_path):
    for name, kind, maker in (("sound", "0x040300", "0x10de"), ("screen", "0x030000", "0x1002")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "class").write_text(f"{kind}\n")
        (tmp_path / name / "vendor").write_text(f"{maker}\n")
    assert detect("linux", "x86_64").gpu == Gpu("An AMD GPU")


def test_rosetta_is_seen_through(detect):
    assert detect("darwin", "x86_64", "root:xnu-10063/RELEASE_ARM64_T6000").processor == "aarch64"
    assert detect("darwin", "x86_64", "root:xnu-10063/RELEASE_X86_64") == ("darwin", "x86_64", None)
