"""The sets of libraries that set-up installs, and which of them fits a machine.

`make wheels` checks that each exists for every system and Python, and has about its stated size.
"""

from __future__ import annotations

from typing import NamedTuple

from ..core.errors import WorkerError
from .devices import Machine

# The minimum versions are pyproject.toml's. Left free, pip prefers a wheel of any age to a newer
# source package.
NUMPY, SAFETENSORS, HUB = "numpy>=1.24.4", "safetensors>=0.4", "huggingface_hub>=1"
ONNX_RUNTIME, TORCH = "onnxruntime>=1.17", "torch>=2.9"
TEACHING = (
    "efficientnet-pytorch>=0.7.1",
    "charset-normalizer>=3.4.2",
    "msgspec>=0.18",
    "onnx>=1.15",
    "pillow>=10.1",
    "tomli>=2",
    "tqdm>=4.66",
)
# ONNX Runtime needs MSVCP140.dll, which Windows may lack. This package of Microsoft's files is not
# Microsoft's own, so no new release of it is taken unseen.
MSVC_RUNTIME = (
    "msvc-runtime==14.44.35112; python_version > '3.10'",
    "msvc-runtime==14.42.34433; python_version == '3.10'",
)
PYTHONS = (12, 13, 11, 14, 10)  # Minor versions of Python 3, safest first.


class Build(NamedTuple):
    """ONNX Runtime for one kind of device."""

    name: str
    runtime: tuple[str, ...]  # Requirements for pip.
    download_mb: int
    oldest_python: int = 10


CPU = Build("CPU", (ONNX_RUNTIME,), 45)
CORE_ML = CPU._replace(name="Core ML")  # macOS's plain wheel has that provider.
DIRECTML = Build("DirectML", ("onnxruntime-directml>=1.17",), 50)
CUDA_13 = Build(
    "CUDA 13", ("onnxruntime-gpu[cuda,cudnn]>=1.27", "nvidia-cuda-runtime<14"), 1500, 11
)
# cuDNN 9.11 dropped the cards before Turing.
CUDA_12 = Build(
    "CUDA 12", ("onnxruntime-gpu[cuda,cudnn]>=1.21,<1.27", "nvidia-cudnn-cu12<9.11"), 2000
)
BUILDS = {build.name: build for build in (CPU, CORE_ML, DIRECTML, CUDA_13, CUDA_12)}
PASCAL, VOLTA, TURING = (6, 0), (7, 0), (7, 5)  # Compute capabilities.


class Torch(NamedTuple):
    """PyTorch for teaching."""

    requirement: str
    download_mb: int
    index_url: str = ""  # If not pip's usual one.


TORCH_CUDA_13, TORCH_CUDA_12 = Torch("torch>=2.11", 3100), Torch(f"{TORCH},<2.11", 3400)
TORCH_PLAIN = Torch(TORCH, 140)  # For the CPU on Windows, and for Apple's GPU too on macOS.
TORCH_LINUX_CPU = Torch(TORCH, 200, "https://download.pytorch.org/whl/cpu")


def gpu_build(machine: Machine) -> Build:
    """Return the build for a machine's GPU. Raises `WorkerError` to say why there is none."""
    gpu = machine.gpu
    if machine.system == "win32":
        return DIRECTML
    if gpu is None:
        raise WorkerError("No GPU was found that TileScribe can use.")
    if machine.system == "darwin":
        return CORE_ML
    if not any(gpu.cuda):
        cause = "on Linux, only NVIDIA's cards with NVIDIA's own driver are"
    elif machine.processor != "x86_64":
        cause = f"ONNX Runtime has no CUDA build for {machine.processor}"
    elif gpu.capability < PASCAL:
        cause = "it is older than the GTX 10 series"
    elif gpu.cuda < (12, 0):
        cause = "its driver is too old, so update that to 525 or later"
    else:
        return CUDA_13 if gpu.cuda >= (13, 0) and gpu.capability >= TURING else CUDA_12
    raise WorkerError(f"{gpu.name} is not used: {cause}.")


def explain_unused_gpu(machine: Machine) -> str:
    """Name a GPU that no installed runtime lists, and say what would put it to use, if anything."""
    if machine.gpu is None:
        return ""
    try:
        build = gpu_build(machine)
    except WorkerError as error:
        return str(error)
    quoted = " ".join(f'"{requirement}"' for requirement in build.runtime)
    return (
        f"{machine.gpu.name} is not used: it needs ONNX Runtime's {build.name} build. In QGIS, "
        f"repair the worker with GPU chosen. Elsewhere, uninstall onnxruntime and install {quoted}."
    )


def requirements(build: Build, machine: Machine) -> list[str]:
    """List what pip installs for captioning."""
    return [NUMPY, SAFETENSORS, *build.runtime, *MSVC_RUNTIME * (machine.system == "win32")]


def pythons_for(build: Build, machine: Machine) -> list[int]:
    """List the minor versions of Python that the build has wheels for, safest first."""
    newest = 13 if machine.system == "darwin" else max(PYTHONS)  # 3.14's need a recent Mac.
    return [minor for minor in PYTHONS if build.oldest_python <= minor <= newest]


def torch_for(build: Build, machine: Machine) -> Torch:
    """Return the PyTorch that suits a build, with which it shares CUDA's libraries."""
    if machine.system == "darwin" and machine.processor != "aarch64":
        raise WorkerError("PyTorch has no build for an Intel Mac. Teach on another computer.")
    if machine.system != "linux":
        return TORCH_PLAIN
    if build == CUDA_13:
        return TORCH_CUDA_13
    is_served = build == CUDA_12 and machine.gpu and machine.gpu.capability >= VOLTA
    return TORCH_CUDA_12 if is_served else TORCH_LINUX_CPU
