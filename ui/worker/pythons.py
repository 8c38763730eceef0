"""Finds a Python that can host the worker, or else fetches a standalone build."""

from __future__ import annotations

import hashlib
import io
import platform
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from qgis.core import QgsFeedback

from ...core.errors import WorkerError, first_line
from ..text import tr
from .network import download
from .processes import run

MINORS = (12, 13, 11, 14, 10)  # Those with wheels of ONNX Runtime and PyTorch, safest first.
RELEASE, VERSION = "20261211", "3.12.16"
RELEASE_URL = f"https://github.com/astral-sh/python-build-standalone/releases/download/{RELEASE}"
_SYSTEMS = {"linux": "unknown-linux-gnu", "darwin": "apple-darwin", "win32": "pc-windows-msvc"}
_MACHINES = {"x86_64": "x86_64", "amd64": "x86_64", "arm64": "aarch64", "aarch64": "aarch64"}
# Debian leaves out ensurepip, and a 32-bit Python has no ONNX Runtime.
_PROBE = (
    "import ensurepip, ssl, sys, venv;"
    f"sys.exit(sys.version_info[1] not in {MINORS} or sys.maxsize < 2**32)"
)


def find_python(fetched: Path, feedback: QgsFeedback) -> Path | None:
    """Return the first suitable Python here. `fetched` is where `fetch_python` puts one."""
    for python in dict.fromkeys([_program_in(fetched), *candidates()]):
        with suppress(WorkerError):
            if python.is_file() and run([python, "-I", "-c", _PROBE], feedback)[0] == 0:
                return python
    return None


def candidates() -> Iterator[Path]:
    """Yield where a Python may be. `sys.executable` is no guide: it is often QGIS itself."""
    names = [f"python3.{minor}" for minor in MINORS]
    if sys.platform == "darwin":
        # QGIS's signed Python refuses pip's C extensions, and Apple's stub opens a dialog.
        yield from (
            Path(root, name) for name in names for root in ("/opt/homebrew/bin", "/usr/local/bin")
        )
        return
    yield Path(sys.prefix, "python.exe" if sys.platform == "win32" else "bin/python3")
    for name in [*names, "python3", "python"]:
        if (found := shutil.which(name)) and "WindowsApps" not in found:  # The Store's stub.
            yield Path(found)


def archive_name() -> str:
    """Return the file name of the standalone build for this machine."""
    system, machine = _SYSTEMS.get(sys.platform), _MACHINES.get(platform.machine().lower())
    if not (system and machine):
        raise WorkerError(tr("There is no Python to fetch for this machine. Install Python 3.12."))
    return f"cpython-{VERSION}+{RELEASE}-{machine}-{system}-install_only_stripped.tar.gz"


def fetch_python(folder: Path, feedback: QgsFeedback) -> Path:
    """Download a Python into `folder`, and check it against its release's checksums."""
    name = archive_name()
    listed = download(f"{RELEASE_URL}/SHA256SUMS", feedback).decode(errors="replace").splitlines()
    archive = download(f"{RELEASE_URL}/{name}", feedback)
    if [hashlib.sha256(archive).hexdigest(), name] not in [line.split() for line in listed]:
        raise WorkerError(tr("The downloaded Python does not match its checksum. Try again."))
    try:
        with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
            _unpack(archive, Path(draft).resolve())
            shutil.rmtree(folder, ignore_errors=True)
            Path(draft, "python").replace(folder)
    except (OSError, tarfile.TarError) as error:
        message = tr("Python cannot be unpacked ({cause}). Check that the disk has room.")
        raise WorkerError(message.format(cause=first_line(error))) from error
    return _program_in(folder)


def _unpack(archive: bytes, folder: Path) -> None:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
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
