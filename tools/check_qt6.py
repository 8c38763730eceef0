"""`make qt6`: checks every use of Qt against PyQt6's type stubs, which QGIS 4 is built on.

It finds names, methods and enums that Qt 6 has dropped. What QGIS's own classes offer is unknown
to it, and so are the methods that they inherit from Qt.
"""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from zipfile import ZipFile

from make_zip import build

# As QGIS's own `qgis.PyQt` does, which keeps QAction and QShortcut in QtWidgets.
MODULES = {
    "QtCore": "",
    "QtGui": "",
    "QtNetwork": "",
    "QtXml": "",
    "QtWidgets": "from PyQt6.QtGui import QAction as QAction, QShortcut as QShortcut",
}
FAULT = re.compile(
    r"error: .*\b(Q[A-Zt]\w*|qgis\.PyQt).*\[(attr-defined|call-\w+|import-not-found)\]"
)


def main() -> None:
    """Run mypy on the plugin, with `qgis.PyQt` standing for PyQt6."""
    with tempfile.TemporaryDirectory() as folder:
        with ZipFile(build(Path(folder))) as archive:
            archive.extractall(folder)
        (shim := Path(folder, "qgis", "PyQt")).mkdir(parents=True)
        (shim.parent / "__init__.pyi").touch()
        for name in ("core", "gui", "utils"):
            (shim.parent / f"{name}.pyi").write_text("def __getattr__(name): ...")
        (shim / "__init__.pyi").write_text("from PyQt6 import sip as sip")
        for name, more in MODULES.items():
            (shim / f"{name}.pyi").write_text(f"from PyQt6.{name} import *\n{more}")
        # A dropped name that must be found shows that the stubs were read.
        (canary := Path(folder, "canary.py")).write_text(
            "from qgis.PyQt.QtCore import Qt\nQt.AlignLeft"
        )
        mypy = [sys.executable, "-m", "mypy", "--check-untyped-defs", "--config-file="]
        files = [canary.name, "tilescribe/plugin.py", "tilescribe/ui"]
        done = subprocess.run(
            [*mypy, *files], cwd=folder, capture_output=True, text=True, check=False
        )
    faults = [line for line in done.stdout.splitlines() if FAULT.search(line)]
    faults = [line for line in faults if '"type[QVariant]"' not in line]  # QGIS puts those back.
    ours = [line for line in faults if not line.startswith(canary.name)]
    if len(faults) == len(ours):
        sys.exit(f"mypy did not read PyQt6's stubs.\n{done.stdout}{done.stderr}")
    print("\n".join(ours) or "All that the plugin uses of Qt is in PyQt6.")
    sys.exit(bool(ours))


if __name__ == "__main__":
    main()
