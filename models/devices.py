"""Names of runtimes and devices, and what this machine has. It imports no runtime."""

from __future__ import annotations

import ctypes
import platform
import re
import sys
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

RUNTIMES = ("onnx", "torch")
DEVICES = ("auto", "cpu", "cuda", "mps", "directml")  # Processing stores their numbers.
PCI_DEVICES = Path("/sys/bus/pci/devices")
_PCI_MAKERS = {"0x10de": "An NVIDIA GPU", "0x1002": "An AMD GPU"}
_CAPABILITY_ATTRIBUTES = 75, 76  # CUDA's numbers for the major and the minor version.


class Gpu(NamedTuple):
    """A graphics card. Only an inference proves that it works."""

    name: str
    capability: tuple[int, int] = (0, 0)  # CUDA's compute capability, if its driver answers.
    cuda: tuple[int, int] = (0, 0)  # The newest CUDA that the driver runs.


class Machine(NamedTuple):
    """What decides which libraries a computer can run."""

    system: str  # As `sys.platform`.
    processor: str  # "x86_64", "aarch64", or another that has no libraries.
    gpu: Gpu | None = None

    def __str__(self) -> str:
        gpu = self.gpu.name if self.gpu else "no GPU found"
        if self.gpu and any(self.gpu.cuda):
            gpu += ", compute capability {}.{}, driver for CUDA {}.{}".format(
                *self.gpu.capability, *self.gpu.cuda
            )
        return f"{self.system} on {self.processor}, {gpu}"


@cache
def this_machine() -> Machine:
    """Describe this computer. The first call wakes an NVIDIA card."""
    system, kind = sys.platform, processor()
    if system == "darwin":
        return Machine(system, kind, Gpu("The Apple GPU") if kind == "aarch64" else None)
    return Machine(system, kind, _cuda_gpu() or (_display() if system == "win32" else _pci_gpu()))


def processor() -> str:
    """Name the processor that the worker's libraries are built for."""
    if platform.system() == "Windows":  # Windows on Arm runs these too, and has few of its own.
        return "x86_64"
    # Under Rosetta, only the kernel's version tells of Apple silicon.
    is_arm = platform.machine() in ("arm64", "aarch64") or "RELEASE_ARM64" in platform.version()
    return "aarch64" if is_arm else platform.machine()


def _cuda_gpu() -> Gpu | None:
    """Ask the driver's library, which is there also where `nvidia-smi` is not, as in Flatpak."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    device, version, major, minor = (ctypes.pointer(ctypes.c_int()) for _ in range(4))
    if driver.cuInit(0) or driver.cuDeviceGet(device, 0):
        return None
    name = ctypes.create_string_buffer(256)
    driver.cuDeviceGetName(name, len(name), device[0])
    driver.cuDriverGetVersion(version)
    for value, attribute in zip((major, minor), _CAPABILITY_ATTRIBUTES):
        driver.cuDeviceGetAttribute(value, attribute, device[0])
    cuda = version[0] // 1000, version[0] % 1000 // 10
    return Gpu(name.value.decode(errors="replace"), (major[0], minor[0]), cuda)


def _pci_gpu() -> Gpu | None:
    """Find a card on Linux that CUDA does not serve."""
    makers = set()
    for device in PCI_DEVICES.glob("*"):
        with suppress(OSError):
            if (device / "class").read_text().startswith("0x03"):  # A display controller.
                makers.add((device / "vendor").read_text().strip())
    return next((Gpu(name) for maker, name in _PCI_MAKERS.items() if maker in makers), None)


class _DisplayDevice(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_uint32),
        ("device", ctypes.c_wchar * 32),
        ("name", ctypes.c_wchar * 128),
        ("flags", ctypes.c_uint32),
        ("identifiers", ctypes.c_wchar * 256),
    )


def _display() -> Gpu | None:
    """Find a card on Windows, other than Intel's plain built-in graphics or a virtual one."""
    windows: Any = ctypes
    display = _DisplayDevice(ctypes.sizeof(_DisplayDevice))
    for number in count():
        if not windows.windll.user32.EnumDisplayDevicesW(None, number, ctypes.byref(display), 0):
            break
        if re.search(r"NVIDIA|Radeon|\bArc\b", display.name):
            return Gpu(display.name)
    return None
