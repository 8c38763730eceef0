"""The doctor in QGIS: the text that a user pastes into a bug report."""

from __future__ import annotations

import platform
from contextlib import suppress

import numpy as np
from osgeo import gdal
from qgis.core import Qgis, QgsFeedback
from qgis.PyQt.QtCore import QT_VERSION_STR

from ...core.backend import Backend
from ...core.captioning.captioner import Hardware
from ...core.errors import WorkerError
from ...core.jobs.doctor import Diagnosis, doctor
from ...models import checkup
from ...models.folder import ModelFolder
from .. import settings
from . import environment, folders
from .client import START_SCRIPT
from .processes import run


def diagnose(backend: Backend, feedback: QgsFeedback) -> Diagnosis:
    """Run the doctor on the chosen device, with QGIS's versions and the last error."""
    facts = [
        *checkup.machine_facts(),
        f"QGIS {Qgis.QGIS_VERSION}, Qt {QT_VERSION_STR}, GDAL {gdal.__version__}, "
        f"Python {platform.python_version()}, numpy {np.__version__}",
        f"Worker: {_describe_worker(feedback)}",
        *checkup.model_facts(settings.model_folders()),
        f"Last error: {settings.LAST_ERROR.get() or 'none'}",
    ]
    return doctor(backend, ModelFolder.find(), Hardware(settings.DEVICE.get()), facts)


def _describe_worker(feedback: QgsFeedback) -> str:
    with suppress(WorkerError):  # The doctor's own try says why.
        python = environment.require_python()
        _, lines = run([python, "-I", START_SCRIPT, "libraries"], feedback)
        if environment.is_ours(python):
            return ", ".join([f"the {folders.build_of(python.parents[1]).name} build", *lines[-1:]])
        return ", ".join(["the user's own", *lines[-1:]])
    return "none that starts"
