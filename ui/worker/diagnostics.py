"""The text that a user pastes into a bug report."""

from __future__ import annotations

import platform
from configparser import ConfigParser

import numpy as np
from osgeo import gdal
from qgis.core import Qgis, QgsFeedback
from qgis.PyQt.QtCore import QT_VERSION_STR

from ...core.addresses import redact
from ...core.errors import Cancelled, TileScribeError
from ...models.devices import likely_gpu
from ...models.folder import bundled_names
from .. import settings
from ..text import ROOT
from . import environment
from .processes import run

_LIST_VERSIONS = (
    "import importlib.metadata as m, platform; print('Python', platform.python_version());"
    "[print(d.metadata['Name'], d.version) for d in m.distributions() if (d.metadata['Name'] or '')"
    ".lower().startswith(('numpy', 'onnxruntime', 'safetensors', 'torch', 'huggingface'))]"
)


def diagnostics(feedback: QgsFeedback) -> str:
    """Report versions, devices and the last error. This starts the worker, to see what runs."""
    metadata = ConfigParser(interpolation=None)
    metadata.read(ROOT / "metadata.txt", "utf-8")
    lines = [
        f"TileScribe {metadata['general']['version']}, models: {', '.join(bundled_names())}",
        f"QGIS {Qgis.QGIS_VERSION}, Qt {QT_VERSION_STR}, GDAL {gdal.__version__}",
        f"Python {platform.python_version()}, numpy {np.__version__}, {platform.platform()}",
        f"GPU seen: {likely_gpu() or 'none'}; device chosen: {settings.DEVICE.get()}",
    ]
    try:
        python = environment.require_python()
        versions = run([python, "-I", "-c", _LIST_VERSIONS], feedback)[1]
        lines += [f"Worker: {python}", ", ".join(versions)]
        lines.append(environment.check(python, feedback))
    except Cancelled:
        raise
    except TileScribeError as error:
        lines.append(str(error))
    return redact("\n".join([*lines, f"Last error: {settings.LAST_ERROR.get() or 'none'}"]))
