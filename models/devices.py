"""Names of runtimes and devices, and a look for a GPU that imports no runtime."""

from __future__ import annotations

import platform
import shutil
import sys

RUNTIMES = ("onnx", "torch")
DEVICES = ("auto", "cpu", "cuda", "mps")


def likely_gpu() -> str | None:
    """The GPU that this machine seems to have, "cuda" or "mps". Only an inference proves it."""
    if sys.platform == "darwin":
        return "mps" if platform.machine() == "arm64" else None
    return "cuda" if shutil.which("nvidia-smi") else None
