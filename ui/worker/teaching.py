"""Has the worker fine-tune a model, and gets the libraries that this needs."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsFeedback, QgsProcessingFeedback

from ...core.errors import WorkerError
from ...models.folder import ModelFolder
from ..text import tr
from . import environment
from .client import START_SCRIPT, model_variables
from .processes import run

MODULES = "torch, efficientnet_pytorch, onnx, PIL, tqdm, msgspec, charset_normalizer"
PACKAGES = [
    "torch",
    "efficientnet-pytorch",
    "onnx",
    "pillow",
    "tqdm",
    "tomli",
    "msgspec",
    "charset-normalizer",
]


def _install_libraries(feedback: QgsFeedback, log: environment.Log) -> None:
    """Install PyTorch into the plugin's own worker. A Python that the user named is left alone."""
    python = environment.require_python()
    if not run([python, "-I", "-c", f"import {MODULES}"], feedback)[0]:
        return
    if not environment.is_ours(python):
        message = tr("{python} cannot train. In it, run: pip install {packages}")
        raise WorkerError(message.format(python=python, packages=" ".join(PACKAGES)))
    log(tr("Installing PyTorch into the worker. This happens once…"))
    environment.pip_install(python, PACKAGES, feedback, log)


def teach_in_worker(
    base: ModelFolder, data: Path, output: Path, feedback: QgsProcessingFeedback
) -> str:
    """Write the fine-tuned model, and return a sentence on what it has learnt."""
    _install_libraries(feedback, feedback.pushInfo)
    python = environment.require_python()
    command: list[str | Path] = [python, "-I", "-X", "utf8", START_SCRIPT, "training"]
    show = environment.percents_to(feedback)
    status, lines = run([*command, base.path, data, output], feedback, show, model_variables())
    if status:
        cause = lines[-1] if lines and not lines[-1].isdigit() else f"status {status}"
        raise WorkerError(tr("Teaching stopped: {cause}").format(cause=cause))
    return next((line for line in reversed(lines) if line.startswith("New kinds")), "")
