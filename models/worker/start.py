"""The script that QGIS runs under `python -I`. Its first argument is a key of `ENTRY_POINTS`.

It loads the package by its path, so the folder's name does not matter and the other plugins
beside it stay off `sys.path`.
"""

import importlib
import importlib.util
import os
import sys
from pathlib import Path

ENTRY_POINTS = {
    "fetch": "tilescribe.models.worker.fetch",
    "libraries": "tilescribe.models.checkup",
    "models": "tilescribe.models.worker.serve",
    "training": "tilescribe.training.teaching.worker",
}

if __name__ == "__main__":
    spec = importlib.util.spec_from_file_location(
        "tilescribe", Path(__file__).parents[2] / "__init__.py"
    )
    if spec is None or spec.loader is None:
        sys.exit("The plugin's folder is incomplete.")
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])
    if sys.platform == "win32":
        os.add_dll_directory(sys.prefix)  # Where msvc-runtime puts MSVCP140.dll.
    with importlib.import_module("tilescribe.models.worker.lease").leased(Path(sys.prefix)):
        importlib.import_module(ENTRY_POINTS[sys.argv.pop(1)]).main()
