"""Runs mypy, import-linter and Bandit. They need the package in a folder that has its name."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from zipfile import ZipFile

from make_zip import ROOT, build


def main() -> None:
    """Check what the ZIP holds, which is all of the source but `tools/`."""
    programs = Path(sys.executable).parent
    mypy: list[str | Path] = [programs / "mypy", "--cache-dir", ROOT / ".mypy_cache"]
    with tempfile.TemporaryDirectory() as folder:
        with ZipFile(build(Path(folder))) as archive:
            archive.extractall(folder)
        commands: list[list[str | Path]] = [
            [*mypy, "-p", "tilescribe"],
            [*mypy, "--scripts-are-modules", "--explicit-package-bases", "tools"],
            [programs / "lint-imports", "--no-cache"],
            [programs / "bandit", "--quiet", "--recursive", "tilescribe"],
        ]
        for name in ("tools", "pyproject.toml"):
            Path(folder, name).symlink_to(ROOT / name)
        variables = os.environ | {"PYTHONPATH": folder, "MYPYPATH": f"{folder}/tools"}
        failures = [
            Path(command[0]).name
            for command in commands
            if subprocess.run(command, cwd=folder, env=variables, check=False).returncode
        ]
    sys.exit(f"Failed: {', '.join(failures)}" if failures else 0)


if __name__ == "__main__":
    main()
