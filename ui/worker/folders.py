"""Where the worker's environments lie. None is ever moved, and none in use is deleted.

Each set-up fills a new folder. Once that works, one small file is changed to name it.
"""

from __future__ import annotations

import re
import shutil
import sys
from itertools import count
from pathlib import Path

from ...models.builds import BUILDS, CPU, Build
from ...models.worker.lease import CONFIG_FILE, retire
from .. import settings

POINTER_FILE, BUILD_FILE = "worker.txt", "build.txt"
UNNUMBERED = "worker"  # Release 0.1.0 had only this folder, and no pointer.


def current() -> Path | None:
    """Return the environment that was last set up, if it is still there."""
    return next((folder for folder in _environments() if folder.name == _current_name()), None)


def python_in(environment: Path) -> Path:
    """Return an environment's program."""
    return environment / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def build_of(environment: Path) -> Build:
    """Return the build that an environment holds."""
    return BUILDS.get(_read(environment / BUILD_FILE), CPU)


def has_lost_its_python(environment: Path) -> bool:
    """Tell whether the Python that an environment was made from has gone, as in an upgrade."""
    home = re.search(r"^home = (.+)$", _read(environment / CONFIG_FILE), re.M)
    if not (home and python_in(environment).exists()):  # Elsewhere than on Windows, a link to it.
        return True
    return sys.platform == "win32" and not Path(home[1], "python.exe").exists()


def create() -> Path:
    """Make an empty folder for a new environment."""
    folders = (settings.data_folder() / f"worker-{number}" for number in count(1))
    folder = next(
        folder for folder in folders if not folder.exists() and folder.name != _current_name()
    )
    folder.mkdir(parents=True)
    return folder


def adopt(environment: Path, build: Build) -> None:
    """Make a finished environment the current one."""
    (environment / BUILD_FILE).write_text(build.name, "utf-8")
    (draft := environment / POINTER_FILE).write_text(environment.name, "utf-8")
    draft.replace(settings.data_folder() / POINTER_FILE)


def sweep(keep: Path | None) -> list[Path]:
    """Delete every environment but `keep`, and return those that were spared as in use."""
    in_use = []
    for folder in _environments():
        if folder != keep:
            if retire(folder):
                shutil.rmtree(folder, ignore_errors=True)
            else:
                in_use.append(folder)
    return in_use


def _current_name() -> str:
    return _read(settings.data_folder() / POINTER_FILE) or UNNUMBERED


def _environments() -> list[Path]:
    folders = (path for path in settings.data_folder().glob("worker*") if path.is_dir())
    return [path for path in folders if re.fullmatch(r"worker(-\d+|\.new)?", path.name)]


def _read(file: Path) -> str:
    return file.read_text("utf-8", "replace").strip() if file.is_file() else ""
