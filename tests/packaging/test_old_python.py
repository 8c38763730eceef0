"""What QGIS loads must import with numpy alone. `make python39` runs this under Python 3.9."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = """
import importlib, sys
from unittest.mock import MagicMock
qt = ("", ".QtCore", ".QtGui", ".QtNetwork", ".QtWidgets", ".QtXml")
mocked = ["osgeo", "qgis", "qgis.core", "qgis.gui", "qgis.utils", *(f"qgis.PyQt{n}" for n in qt)]
sys.modules.update({name: MagicMock() for name in mocked})
sys.modules.update(dict.fromkeys(["PIL", "onnxruntime", "pyogrio", "rasterio", "shapely", "torch"]))
for name in sys.argv[1:]:
    importlib.import_module(f"tilescribe.{name}")
"""


@pytest.mark.slow
def test_every_module_that_qgis_may_load_imports():
    patterns = "plugin.py", "api/*.py", "core/**/*.py", "models/*.py", "ui/**/*.py"
    files = [file.relative_to(ROOT) for pattern in patterns for file in ROOT.glob(pattern)]
    names = [".".join(file.with_suffix("").parts) for file in files if file.stem != "__init__"]
    assert "ui.dock.dock" in names
    subprocess.run([sys.executable, "-c", SCRIPT, *names], check=True)
