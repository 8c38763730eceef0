"""QGIS runs this once its window is up. See tools/run_in_qgis.py."""

import json
import os
import sys
import traceback
from pathlib import Path

from qgis.core import Qgis
from qgis.PyQt.QtCore import QTimer


def run_tests():
    job = json.loads(os.environ["TILESCRIBE_JOB"])
    status = 1
    try:
        sys.path.append(job["path"])
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        import coverage
        import pytest

        print("QGIS", Qgis.QGIS_VERSION)
        measured = coverage.Coverage()
        with measured.collect():
            status = int(pytest.main(job["arguments"]))
        measured.save()
    except BaseException:
        traceback.print_exc()
    Path(job["status"]).write_text(str(status))
    sys.stdout.flush()
    os._exit(status)  # Quitting would ask whether to save the project.


QTimer.singleShot(0, run_tests)
