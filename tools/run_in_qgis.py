"""Runs the tests that need QGIS inside the real program, with an empty profile.

It uses the `qgis` that the variable QGIS names or that is on the PATH, and otherwise installs
one: with micromamba or conda if there is one, else with apt. `--install` stops there, and other
arguments go to pytest.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
CONDA_PREFIX, PYTEST = ROOT / ".cache" / "qgis", ROOT / ".cache" / "pytest"
CONDA_QGIS = "qgis=3.44"
ACTIVATE = (
    'for f in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$f"; done >/dev/null; exec "$@"'
)
TIME_LIMIT_SECONDS = 1200


def find_qgis() -> list[str]:
    """Return the command that starts QGIS."""
    if named := os.environ.get("QGIS") or shutil.which("qgis"):
        return _on_a_screen(Path(shutil.which(named) or named))
    if not (CONDA_PREFIX / "bin" / "qgis").exists():
        if conda := _conda():
            channel = ["--override-channels", "--channel", "conda-forge"]
            create = [conda, "create", "--yes", "--quiet", "--prefix", str(CONDA_PREFIX)]
            subprocess.run([*create, *channel, CONDA_QGIS], check=True)
        else:
            _apt_install("qgis", "python3-qgis")
            return _on_a_screen(Path("/usr/bin/qgis"))
    return _on_a_screen(CONDA_PREFIX / "bin" / "qgis")


def _conda() -> str | None:
    return next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)


def _apt_install(*packages: str) -> None:
    if not shutil.which("apt-get"):
        sys.exit(f"The tests need {packages[0]}, and there is no apt to fetch it. Install it.")
    apt = [*["sudo"] * bool(os.geteuid()), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
    subprocess.run([*apt, "update", "-qq"], check=True)
    subprocess.run([*apt, "install", "-qqy", *packages], check=True, stdout=subprocess.DEVNULL)


def _on_a_screen(program: Path) -> list[str]:
    """Wrap the program: conda's QGIS needs its variables, and QGIS 3.22 an X server."""
    prefix = program.parents[1]
    if (prefix / "conda-meta").is_dir():
        path = f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}"
        variables = [
            f"CONDA_PREFIX={prefix}",
            f"PATH={path}",
            "QT_QPA_PLATFORM=offscreen",
            "DISPLAY=",
        ]
        return ["env", *variables, "bash", "-c", ACTIVATE, "bash", str(program)]
    if not shutil.which("xvfb-run"):
        if sys.platform != "linux" or os.environ.get("DISPLAY"):
            return [str(program)]
        _apt_install("xvfb", "xauth")
    return ["xvfb-run", "--auto-servernum", str(program)]


def run_script(script: Path, job: dict[str, Any]) -> int | str:
    """Run a script in QGIS's window. It finds `job` in TILESCRIBE_JOB, and writes its status."""
    qgis = find_qgis()
    with tempfile.TemporaryDirectory() as home:
        plugins = Path(home, "profiles", "default", "python", "plugins")
        plugins.mkdir(parents=True)
        (plugins / "tilescribe").symlink_to(ROOT)
        status = Path(home, "status")
        variables = {**os.environ, "XDG_RUNTIME_DIR": home, "TILESCRIBE_PYTHON": sys.executable}
        variables["TILESCRIBE_JOB"] = json.dumps(job | {"status": str(status)})
        options = ["--nologo", "--noversioncheck", "--profiles-path", home, "--code", str(script)]
        command = [*qgis, *options]
        subprocess.run(command, cwd=ROOT, env=variables, timeout=TIME_LIMIT_SECONDS, check=False)
        return (
            int(status.read_text()) if status.exists() else f"QGIS ended before {script.name} did."
        )


def main() -> None:
    """Exit with pytest's status."""
    if sys.argv[1:] == ["--install"]:
        find_qgis()
        return
    if not (PYTEST / "coverage").is_dir():  # QGIS borrows these, and stays as it is.
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--target", PYTEST]
        subprocess.run(
            [*map(str, pip), "pytest<9", "coverage", "exceptiongroup", "tomli"], check=True
        )
    job = {"path": str(PYTEST), "arguments": sys.argv[1:]}
    sys.exit(run_script(ROOT / "tests" / "inside_qgis.py", job))


if __name__ == "__main__":
    main()
