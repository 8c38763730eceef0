"""Installs and removes the worker's libraries. QGIS's own Python is never changed."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from qgis.core import QgsFeedback

from ...core.captioning.captioner import CHIP_SIZES, Hardware
from ...core.errors import WorkerError
from ...models.folder import ModelFolder
from ...models.hub import FROZEN_BACKBONES
from .. import settings
from ..text import tr
from . import pythons
from .client import START_SCRIPT, WorkerCaptioner
from .processes import run

PYTHON_VARIABLE = "TILESCRIBE_PYTHON"
# As in pyproject.toml. Left free, pip prefers a wheel of any age to a newer source package.
OLDEST = {
    "charset-normalizer": "3",
    "efficientnet-pytorch": "0.7.1",
    "huggingface_hub": "1",
    "msgspec": "0.18",
    "numpy": "1.24",
    "onnxruntime": "1.17",
    "pillow": "10.1",
    "safetensors": "0.4",
    "torch": "2.9",
    "tqdm": "4.66",
}
Log = Callable[[str], None]


def packages(gpu: bool) -> list[str]:
    """List what pip installs. On Windows, DirectML serves any GPU and PyPI's torch serves none."""
    if gpu and sys.platform == "win32":
        return ["numpy", "safetensors", "onnxruntime-directml"]
    return ["numpy", "safetensors", "onnxruntime", *(["torch", "efficientnet-pytorch"] * gpu)]


def worker_python() -> Path | None:
    """Return the Python that the user named, or else the one that `install` made, if any."""
    if named := os.environ.get(PYTHON_VARIABLE) or settings.PYTHON.get():
        return Path(shutil.which(named) or named).expanduser()
    return _python_in(folder()) if folder().is_dir() else None


def require_python() -> Path:
    """Return the worker's Python. Raises `WorkerError` where there is none."""
    if python := worker_python():
        return python
    raise WorkerError(
        tr(
            "The worker is not set up. Run the algorithm tilescribe:setup, or set "
            "TILESCRIBE_PYTHON to a Python that has numpy, onnxruntime and safetensors."
        )
    )


def folder() -> Path:
    """Return the environment's folder. A new one takes this name only once it has been checked."""
    return settings.data_folder() / "worker"


def install(gpu: bool, wheels: Path | None, feedback: QgsFeedback, log: Log) -> str:
    """Build a new environment, caption a chip with it, and only then replace the old one."""
    if wheels and not any(wheels.glob("*.whl")):
        message = tr("{folder} holds no .whl files. Choose the folder that pip wheel filled.")
        raise WorkerError(message.format(folder=wheels))
    draft = folder().with_name("worker.new")
    try:
        draft.parent.mkdir(parents=True, exist_ok=True)
        _step(
            [_base_python(wheels, feedback, log), "-I", "-m", "venv", "--clear", draft],
            feedback,
            log,
        )
        offline = ["--no-index", "--find-links", str(wheels)] if wheels else []
        pip_install(_python_in(draft), [*offline, *packages(gpu)], feedback, log)
        log(tr("Captioning a test chip…"))
        report = check(_python_in(draft), feedback)
        if folder().exists():
            shutil.rmtree(folder())
        draft.replace(folder())
    except OSError as error:
        raise _in_the_way(error) from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return report


def check(python: Path, feedback: QgsFeedback) -> str:
    """Caption one chip with `python`, and say what ran it."""
    side = CHIP_SIZES[0]
    chip = np.random.default_rng(0).integers(40, 120, (1, side, side, 3), dtype=np.uint8)
    with WorkerCaptioner(python, ModelFolder.find(), Hardware(), feedback) as captioner:
        captioner.describe(chip)
    ready = tr("The worker is ready: {device}.").format(device=captioner.device)
    return " ".join([ready, *captioner.notices])


def remove() -> None:
    """Delete the environment, and the Python fetched for it."""
    try:
        for part in (folder(), settings.data_folder() / "python"):
            if part.exists():
                shutil.rmtree(part)
    except OSError as error:
        raise _in_the_way(error) from error


def fetch_backbone(backbone: str, feedback: QgsFeedback, log: Log) -> None:
    """Have the worker's Python find or download a frozen backbone, and remember where it is."""
    python, weights = require_python(), FROZEN_BACKBONES[backbone]
    if is_ours(python) and run([python, "-I", "-c", "import huggingface_hub"], feedback)[0]:
        pip_install(python, ["huggingface_hub"], feedback, log)
    log(tr("Downloading {name} ({size} MB)…").format(name=weights.title, size=weights.size_mb))
    command: list[str | Path] = [python, "-I", START_SCRIPT, "fetch", backbone]
    status, lines = run(command, feedback, percents_to(feedback))
    if status:
        said = lines and not lines[-1].isdigit()
        raise WorkerError(lines[-1] if said else tr("The download stopped. Try again to resume."))
    quoted = [line for line in lines if line.startswith('"')]  # Libraries may print warnings too.
    settings.backbone_folder(weights.name).set(json.loads(quoted[-1]))


def is_ours(python: Path) -> bool:
    """Tell whether `install` made this Python, so that we may add to it."""
    return python == _python_in(folder())


def percents_to(feedback: QgsFeedback) -> Log:
    """Return a log that shows the lines of output that are bare numbers as progress."""
    return lambda line: feedback.setProgress(int(line)) if line.isdigit() else None


def _base_python(wheels: Path | None, feedback: QgsFeedback, log: Log) -> Path:
    log(tr("Looking for Python…"))
    fetched = settings.data_folder() / "python"
    if python := pythons.find_python(fetched, feedback):
        return python
    if wheels:
        message = tr("Offline set-up needs Python 3.10 to 3.14 with venv. Install that first.")
        raise WorkerError(message)
    log(tr("Downloading Python…"))
    return pythons.fetch_python(fetched, feedback)


def pip_install(python: Path, arguments: list[str], feedback: QgsFeedback, log: Log) -> None:
    """Run pip, and log its output."""
    arguments = [f"{name}>={OLDEST[name]}" if name in OLDEST else name for name in arguments]
    quiet = ["--disable-pip-version-check", "--no-input", "--progress-bar=off"]
    pip = ["-I", "-X", "utf8", "-m", "pip", "install", "--prefer-binary", "--no-user", *quiet]
    _step([python, *pip, *arguments], feedback, log)


def _step(command: list[str | Path], feedback: QgsFeedback, log: Log) -> None:
    status, lines = run(command, feedback, log)
    if status:
        errors = [line for line in lines if line.upper().startswith("ERROR")] or lines
        message = tr(
            "Set-up failed ({cause}). Check the network, QGIS's proxy and the disk's free space, "
            "or install from a folder of wheels."
        )
        raise WorkerError(message.format(cause=errors[-1] if errors else f"status {status}"))


def _in_the_way(error: OSError) -> WorkerError:
    message = tr("{file} cannot be changed ({cause}). Stop any run, and try again.")
    return WorkerError(message.format(file=error.filename, cause=error.strerror))


def _python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
