"""Finds a Python that can host the worker, or else fetches a standalone build."""

from __future__ import annotations

import shutil
import sys
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

from qgis.core import QgsFeedback

from ...core.errors import WorkerError, first_line
from ...models import devices
from ...models.builds import PYTHONS, Build, pythons_for
from .. import settings
from ..text import tr
from . import network
from .pip import Log
from .processes import run

RELEASE, VERSION = "20261211", "3.12.16"
RELEASE_URL = f"https://github.com/astral-sh/python-build-standalone/releases/download/{RELEASE}"
_SYSTEMS = {"linux": "unknown-linux-gnu", "darwin": "apple-darwin", "win32": "pc-windows-msvc"}
# Debian leaves out ensurepip. A 32-bit or a free-threaded Python lacks some of the libraries.
_PROBE = (
    "import ensurepip, platform, ssl, sys, sysconfig, venv;"
    "assert sys.maxsize > 2**32 and not sysconfig.get_config_var('Py_GIL_DISABLED');"
    "print(sys.version_info[1], sysconfig.get_platform() if sys.platform == 'win32'"
    " else platform.machine())"
)
_PROCESSOR_NAMES = {"x86_64": ("x86_64", "win-amd64"), "aarch64": ("aarch64", "arm64")}


def provide(build: Build, may_download: bool, feedback: QgsFeedback, log: Log) -> Path:
    """Return a Python that `build` has wheels for.

    On Windows, QGIS's own is the last resort, since each upgrade of QGIS removes it.
    """
    log(tr("Looking for Python…"))
    minors = pythons_for(build, devices.this_machine())
    if python := _first_suitable([*map(_program_in, _fetched()), *candidates()], minors, feedback):
        return python
    message = tr("Offline set-up needs a 64-bit Python 3.{} to 3.{} with venv. Install that first.")
    failure = WorkerError(message.format(min(minors), max(minors)))
    if may_download:
        log(tr("Downloading Python (about 30 MB)…"))
        try:
            return fetch_python(feedback)
        except WorkerError as error:
            failure = error
    if python := _first_suitable([Path(sys.prefix, "python.exe")], minors, feedback):
        return python
    raise failure


def candidates() -> Iterator[Path]:
    """Yield where a Python may be. `sys.executable` is no guide: it is often QGIS itself."""
    names = [f"python3.{minor}" for minor in PYTHONS]
    if sys.platform == "darwin":
        # QGIS's signed Python refuses pip's C extensions, and Apple's stub opens a dialog.
        for name, root in product(names, ("/opt/homebrew/bin", "/usr/local/bin")):
            yield Path(root, name)
    elif sys.platform == "win32":
        import winreg  # QGIS replaces the PATH, but Python's installer leaves a note here.

        for minor, hive in product(PYTHONS, (winreg.HKEY_CURRENT_USER, winreg.HKEY_LOCAL_MACHINE)):
            with suppress(OSError):
                home = winreg.QueryValue(hive, rf"Software\Python\PythonCore\3.{minor}\InstallPath")
                if "WindowsApps" not in home:  # The Store's Python writes to a private AppData.
                    yield Path(home, "python.exe")
    else:
        found = [shutil.which(name) for name in (f"{sys.prefix}/bin/python3", *names, "python3")]
        # `python3` comes to mean another version, which would find none of the libraries.
        yield from (Path(python).resolve() for python in found if python)


def archive_name() -> str:
    """Return the file name of the standalone build for this machine."""
    system, processor, _ = devices.this_machine()
    if system not in _SYSTEMS or processor not in _PROCESSOR_NAMES:
        raise WorkerError(tr("There is no Python to fetch for this machine. Install Python 3.12."))
    target = f"{processor}-{_SYSTEMS[system]}"
    return f"cpython-{VERSION}+{RELEASE}-{target}-install_only_stripped.tar.gz"


def fetch_python(feedback: QgsFeedback) -> Path:
    """Download a Python, and check it against its release's checksums."""
    name = archive_name()
    folder = settings.data_folder() / f"python-{VERSION}-{devices.this_machine().processor}"
    archive = folder.with_name(f"{folder.name}.partial")
    listed = network.read(f"{RELEASE_URL}/SHA256SUMS", feedback).decode(errors="replace").split()
    sha256 = dict(zip(listed[1::2], listed[::2])).get(name, "")
    folder.parent.mkdir(parents=True, exist_ok=True)
    network.download(f"{RELEASE_URL}/{name}", archive, sha256, feedback)
    try:
        with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
            _unpack(archive, Path(draft).resolve())
            shutil.rmtree(folder, ignore_errors=True)  # One that worked would have been found.
            Path(draft, "python").replace(folder)
    except (OSError, tarfile.TarError) as error:
        message = tr("Python cannot be unpacked ({cause}). Check that the disk has room.")
        raise WorkerError(message.format(cause=first_line(error))) from error
    finally:
        archive.unlink()
    return _program_in(folder)


def remove_fetched() -> None:
    """Delete the Pythons that were downloaded, in whole or in part."""
    for folder in _fetched():
        shutil.rmtree(folder)
    for archive in settings.data_folder().glob("python*.partial"):
        archive.unlink()


def _fetched() -> list[Path]:
    return sorted(path for path in settings.data_folder().glob("python*") if path.is_dir())


def _first_suitable(
    pythons: Iterable[Path], minors: list[int], feedback: QgsFeedback
) -> Path | None:
    processor = devices.this_machine().processor
    names = _PROCESSOR_NAMES.get(processor, (processor,))
    answers = [f"{minor} {name}" for minor in minors for name in names]
    for python in filter(Path.is_file, dict.fromkeys(pythons)):
        with suppress(WorkerError):
            if any(line in answers for line in run([python, "-I", "-c", _PROBE], feedback)[1]):
                return python
    return None


def _unpack(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as tar:
        if hasattr(tarfile, "data_filter"):
            tar.extraction_filter = tarfile.data_filter
        for member in tar:  # Older Pythons have no filter, so check each path here as well.
            target = folder / member.name
            ends = target, (target.parent if member.issym() else folder) / member.linkname
            if not all(end.resolve().is_relative_to(folder) for end in ends):
                raise tarfile.TarError(f"{member.name} lies outside the archive")
            tar.extract(member, folder)


def _program_in(folder: Path) -> Path:
    return folder / ("python.exe" if sys.platform == "win32" else "bin/python3")
