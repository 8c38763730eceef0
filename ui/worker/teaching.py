"""Has the worker fine-tune a model, and gets the libraries that this needs."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsFeedback, QgsProcessingFeedback

from ...core.errors import WorkerError
from ...models import builds, devices
from ...models.folder import ModelFolder
from ...models.worker.messages import NOTICE
from .. import settings
from ..text import tr
from . import environment, folders
from .client import START_SCRIPT, model_variables
from .pip import Log, pip_install
from .processes import run

MODULES = "torch, efficientnet_pytorch, onnx, PIL, tqdm, msgspec, charset_normalizer"


def teach_in_worker(
    base: ModelFolder, data: Path, output: Path, feedback: QgsProcessingFeedback
) -> str:
    """Write the fine-tuned model, and return a sentence on what it has learnt."""
    if (device := settings.DEVICE.get()) == "directml":
        feedback.pushInfo(tr("PyTorch cannot use DirectML, so the CPU teaches."))
        device = "cpu"
    python = environment.require_python()
    if run([python, "-I", "-c", f"import {MODULES}"], feedback)[0]:
        _install_libraries(python, device, feedback, feedback.pushInfo)
    show_percent = environment.percents_to(feedback)

    def show(line: str) -> None:
        show_percent(line)
        if line.startswith(NOTICE):
            feedback.pushInfo(line.removeprefix(NOTICE))

    command: list[str | Path] = [python, "-I", "-X", "utf8", START_SCRIPT, "training"]
    command += [base.path, data, output, device]
    status, lines = run(command, feedback, show, model_variables())
    if status:
        said = lines and not (lines[-1].isdigit() or lines[-1].startswith(NOTICE))
        cause = lines[-1] if said else f"status {status}"
        raise WorkerError(tr("Teaching stopped: {cause}").format(cause=cause))
    return next((line for line in reversed(lines) if line.startswith("New kinds")), "")


def _install_libraries(python: Path, device: str, feedback: QgsFeedback, log: Log) -> None:
    """Install PyTorch into the plugin's own worker. A Python that the user named is left alone."""
    if not environment.is_ours(python):
        message = tr("{python} cannot train. In it, run: pip install {packages}")
        packages = " ".join(f'"{name}"' for name in (builds.TORCH, *builds.TEACHING))
        raise WorkerError(message.format(python=python, packages=packages))
    build = builds.CPU if device == "cpu" else folders.build_of(python.parents[1])
    torch = builds.torch_for(build, devices.this_machine())
    message = tr("Installing PyTorch into the worker, once: about {size} MB to download.")
    log(message.format(size=torch.download_mb))
    if torch.index_url:
        try:
            pip_install(python, ["--index-url", torch.index_url, torch.requirement], feedback, log)
        except WorkerError:  # A company's network may reach only its own mirror.
            message = tr("That build is out of reach. The usual one takes about {size} MB.")
            log(message.format(size=builds.TORCH_CUDA_13.download_mb))
    pip_install(python, [torch.requirement, *builds.TEACHING], feedback, log)
