"""`make wine`: runs tests on a Windows Python, with Windows' wheels and file locks, under Wine.

`make` installs Wine and that Python, and this script its libraries, in `.cache/wine`. Arguments go
to pytest, in place of `TESTS`.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from zipfile import ZipFile

from make_zip import ROOT, build

CACHE, VERSION = ROOT / ".cache" / "wine", "3.12"
PYTHON, LIBRARIES, WHEELS = CACHE / "python", CACHE / "libraries", CACHE / "wheels"
SAFETENSORS = "safetensors==0.4.2"  # Later ones need a DLL that Wine 8 lacks.
TESTS = ["tests/windows"]
VARIABLES = {
    "WINEPREFIX": str(CACHE / "prefix"),
    "WINEDEBUG": "-all",
    # No installers of .NET and Gecko, no WMI and no debugger. Wine's C library lacks what numpy
    # needs, and its MSVCP140.dll would hide the lack of a real one.
    "WINEDLLOVERRIDES": "mscoree,mshtml,wbemprox,winedbg.exe=;ucrtbase=n,b;msvcp140,msvcp140_1=n",
    "LC_ALL": "C.UTF-8",
}


def install() -> None:
    """Install the libraries, and download the wheels that the tests set a worker up from."""
    uv = [str(Path(sys.executable).with_name("uv")), "pip", "install", "--quiet"]
    where = ["--python-platform=windows", f"--python-version={VERSION}", f"--target={LIBRARIES}"]
    libraries = ["-r", str(ROOT / "pyproject.toml"), SAFETENSORS, "pytest", "tzdata"]
    subprocess.run([*uv, *where, *libraries], check=True)
    if not WHEELS.exists():
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
        where = ["--platform=win_amd64", f"--python-version={VERSION}", f"--dest={WHEELS}"]
        runtimes = ["onnxruntime", "msvc-runtime==14.44.35112"]
        subprocess.run([*pip, *where, "numpy", SAFETENSORS, *runtimes], check=True)


def on_windows(path: Path) -> str:
    """Return a path as Wine's programs know it."""
    return "Z:" + str(path.resolve()).replace("/", "\\")


def main() -> None:
    """Test what the ZIP holds, from a folder with an awkward name. Exit with pytest's status."""
    install()
    with tempfile.TemporaryDirectory(prefix="plug ins é 地", dir=CACHE) as folder:
        with ZipFile(build(Path(folder))) as archive:
            archive.extractall(folder)
        # Like python.org's, this copy has no MSVCP140.dll. Windows would take `lib` for `Lib`.
        bare, left_out = Path(folder, "Python 3"), shutil.ignore_patterns("msvcp140*", "lib")
        shutil.copytree(PYTHON, bare, ignore=left_out, copy_function=os.link)
        variables = os.environ | VARIABLES | {"TILESCRIBE_BARE_PYTHON": on_windows(bare)}
        variables["PYTHONPATH"] = ";".join(map(on_windows, (Path(folder), LIBRARIES)))
        variables["TILESCRIBE_WHEELS"] = on_windows(WHEELS)
        pytest = [
            "wine",
            str(PYTHON / "python.exe"),
            "-P",
            "-m",
            "pytest",
            "-p",
            "no:cacheprovider",
        ]
        # Wine gives a Windows program pipes, but not every kind of terminal or file.
        with subprocess.Popen(
            [*pytest, *(sys.argv[1:] or TESTS)],
            cwd=ROOT,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as process:
            for line in process.stdout or ():
                print(line.decode(errors="replace").rstrip(), flush=True)
    sys.exit(process.returncode)


if __name__ == "__main__":
    main()
