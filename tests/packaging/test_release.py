import json
import re
import shutil
import subprocess
import sys
from configparser import ConfigParser
from importlib.metadata import version
from pathlib import Path
from zipfile import ZipFile

import pytest
from made import ground, write_raster

ROOT = Path(__file__).resolve().parents[2]
REQUIRED = "name description version qgisMinimumVersion author email about tracker repository"


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-S", ROOT / "tools" / "make_zip.py", folder], check=True)
    with ZipFile(folder / f"tilescribe-{version('tilescribe')}.zip") as archive:
        yield archive


@pytest.mark.slow
def test_the_zip_meets_the_plugin_repositorys_rules(archive):
    names, metadata = archive.namelist(), ConfigParser()
    metadata.read_string(archive.read("tilescribe/metadata.txt").decode())
    assert all(metadata["general"][key] for key in REQUIRED.split())
    assert metadata["general"]["qgisMaximumVersion"] == "4.99"
    assert {name.split("/")[0] for name in names} == {"tilescribe"}
    assert {"tilescribe/LICENSE", "tilescribe/models/bundled/efficientnet/model.json"} <= set(names)
    assert not [name for name in names if re.search(r"\.(so|dll|exe|pyc|pt|pkl)$|/\.", name)]
    assert Path(archive.filename).stat().st_size <= 25_000_000


@pytest.mark.slow
@pytest.mark.network
def test_a_wheel_installed_elsewhere_captions_and_reports(archive, tmp_path):
    archive.extractall(tmp_path)
    install = ["-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, *install, tmp_path / "tilescribe"], check=True)
    shutil.rmtree(tmp_path / "tilescribe")
    raster = write_raster(tmp_path / "scene.tif", ground())
    script = (
        "import json, sys, tilescribe.cli.main as it; print(it.__file__);"
        "sys.exit(any(map(it.main, json.loads(sys.argv[1]))) or 'torch' in sys.modules)"
    )
    commands = [
        ["caption", str(raster), "-o", "t.gpkg", "--device=cpu"],
        ["export", "t.gpkg", "-o", "t.html"],
    ]
    said = subprocess.check_output(
        [sys.executable, "-c", script, json.dumps(commands)], cwd=tmp_path / "site", text=True
    )
    assert Path(said.splitlines()[0]).is_relative_to(tmp_path / "site")
    assert "Exported 4 tiles" in said


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.skipif(
    sys.version_info >= (3, 13), reason="That release has no wheel for this Python."
)
def test_the_oldest_supported_runtime_says_the_same(tmp_path):
    oldest = re.search(r"onnxruntime>=([\d.]+)", (ROOT / "pyproject.toml").read_text())[1]
    install = ["-m", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path]
    subprocess.run([sys.executable, *install, f"onnxruntime~={oldest}.0", "numpy<2"], check=True)
    script = (
        "import numpy, onnxruntime; from tilescribe.models import folder;"
        "from tilescribe.models.inference import captioner;"
        "chips = numpy.arange(2 * 224 * 224 * 3).reshape(2, 224, 224, 3) % 151;"
        "model = captioner.LocalCaptioner(folder.ModelFolder.find(), 'onnx');"
        "print(onnxruntime.__version__, model.infer(chips.astype('u1')).captions)"
    )
    old, new = (
        subprocess.check_output([sys.executable, "-c", script], cwd=folder, text=True).split(" ", 1)
        for folder in (tmp_path, tmp_path.parent)
    )
    assert old[0].startswith(oldest)
    assert old[1] == new[1]
