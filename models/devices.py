"""Names of runtimes and devices, and a check for a GPU that imports no runtime."""

from __future__ import annotations

import platform
import shutil
import sys

RUNTIMES = ("onnx", "torch")
DEVICES = ("auto", "cpu", "cuda", "mps")


def likely_gpu() -> str | None:
    """Guess this machine's GPU, "cuda" or "mps". Only an inference proves that it works."""
    if sys.platform == "darwin":
        return "mps" if platform.machine() == "arm64" else None
    return "cuda" if shutil.which("nvidia-smi") else None
