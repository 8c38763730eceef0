"""Installs and removes the worker's libraries. QGIS's own Python is never changed."""

from __future__ import annotations

import json
import os
import shutil
from pathlib import Path

from qgis.core import QgsFeedback

from ...core.captioning.captioner import CHIP_SIZES, Hardware
from ...core.errors import WorkerError
from ...core.imagery.sample_chip import draw_chip
from ...models import builds, devices
from ...models.builds import Build
from ...models.folder import ModelFolder
from ...models.hub import FROZEN_BACKBONES
from ...models.worker.lease import leased
from .. import settings
from ..text import tr
from . import folders, pythons
from .client import START_SCRIPT, WorkerCaptioner
from .pip import RESUMING_PIP, Log, pip_install, step
from .processes import run

PYTHON_VARIABLE = "TILESCRIBE_PYTHON"


def worker_python() -> Path | None:
    """Return the Python that the user named, or else the one that `install` made, if it runs."""
    if named := os.environ.get(PYTHON_VARIABLE) or settings.PYTHON.get():
        return Path(shutil.which(named) or named).expanduser()
    folder = folders.current()
    return folders.python_in(folder) if folder and not why_broken() else None


def why_broken() -> str:
    """Say why the environment that `install` made no longer runs, or return ""."""
    if (folder := folders.current()) and folders.has_lost_its_python(folder):
        return tr(
            "The Python that the worker was made from has gone, as happens when QGIS or the system "
            "is upgraded. Click Repair under Worker…, or run the algorithm tilescribe:setup."
        )
    return ""


def require_python() -> Path:
    """Return the worker's Python. Raises `WorkerError` where there is none."""
    if python := worker_python():
        return python
    missing = tr(
        "The worker is not set up. Run the algorithm tilescribe:setup, or set "
        "TILESCRIBE_PYTHON to a Python that has numpy, onnxruntime and safetensors."
    )
    raise WorkerError(why_broken() or missing)


def install(build: Build, wheels: Path | None, feedback: QgsFeedback, log: Log) -> str:
    """Make a new environment, caption a chip with it, and only then let the old one go."""
    if wheels and not any(wheels.glob("*.whl")):
        message = tr("{folder} holds no .whl files. Choose the folder that pip wheel filled.")
        raise WorkerError(message.format(folder=wheels))
    if not wheels:
        message = tr("Installing the {name} build: about {size} MB to download.")
        log(message.format(name=build.name, size=build.download_mb))
    try:
        base, draft = pythons.provide(build, not wheels, feedback, log), folders.create()
        step([base, "-I", "-m", "venv", draft], feedback, log)
        with leased(draft):
            _install_libraries(folders.python_in(draft), build, wheels, feedback, log)
            log(tr("Captioning a test chip…"))
            report = check(folders.python_in(draft), feedback)
            folders.adopt(draft, build)
    except OSError as error:
        raise _in_the_way(error) from error
    finally:
        in_use = folders.sweep(keep=folders.current())
    kept = tr("A run still uses the earlier worker, which the next Repair or Remove deletes.")
    return f"{report} {kept}" if in_use else report


def check(python: Path, feedback: QgsFeedback) -> str:
    """Caption one chip with `python`, and say what ran it."""
    with WorkerCaptioner(python, ModelFolder.find(), Hardware(), feedback) as captioner:
        captioner.describe(draw_chip(CHIP_SIZES[0])[None])
    ready = tr("The worker is ready: {device}.").format(device=captioner.device)
    return " ".join([ready, *captioner.notices])


def remove() -> None:
    """Delete the environments, and the Pythons fetched for them."""
    if folders.sweep(keep=folders.current()) or folders.sweep(keep=None):
        raise WorkerError(tr("The worker is in use. Stop its run in every QGIS, and try again."))
    try:
        (settings.data_folder() / folders.POINTER_FILE).unlink(missing_ok=True)
        pythons.remove_fetched()
    except OSError as error:
        raise _in_the_way(error) from error


def fetch_backbone(backbone: str, feedback: QgsFeedback, log: Log) -> None:
    """Have the worker's Python find or download a frozen backbone, and remember where it is."""
    python, weights = require_python(), FROZEN_BACKBONES[backbone]
    if is_ours(python) and run([python, "-I", "-c", "import huggingface_hub"], feedback)[0]:
        pip_install(python, [builds.HUB], feedback, log)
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
    folder = folders.current()
    return folder is not None and python == folders.python_in(folder)


def percents_to(feedback: QgsFeedback) -> Log:
    """Return a log that shows the lines of output that are bare numbers as progress."""
    return lambda line: feedback.setProgress(int(line)) if line.isdigit() else None


def _install_libraries(
    python: Path, build: Build, wheels: Path | None, feedback: QgsFeedback, log: Log
) -> None:
    wanted = builds.requirements(build, devices.this_machine())
    if wheels:
        if not any(wheels.glob("msvc_runtime-*.whl")):  # Many machines have those DLLs already.
            wanted = [name for name in wanted if name not in builds.MSVC_RUNTIME]
        wanted = ["--no-index", "--find-links", str(wheels), *wanted]
    else:
        pip_install(python, [RESUMING_PIP], feedback, log)
    pip_install(python, wanted, feedback, log)


def _in_the_way(error: OSError) -> WorkerError:
    message = tr("{file} cannot be changed ({cause}). Stop any run, and try again.")
    return WorkerError(message.format(file=error.filename, cause=error.strerror))
