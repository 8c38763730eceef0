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


def test_the_zip_meets_the_plugin_repositorys_rules(archive):
    names, metadata = archive.namelist(), ConfigParser()
    metadata.read_string(archive.read("tilescribe/metadata.txt").decode())
    assert all(metadata["general"][key] for key in REQUIRED.split())
    assert metadata["general"]["qgisMaximumVersion"] == "4.99"
    assert {name.split("/")[0] for name in names} == {"tilescribe"}
    assert {"tilescribe/LICENSE", "tilescribe/models/bundled/efficientnet/model.json"} <= set(names)
    assert not [name for name in names if re.search(r"\.(so|dll|exe|pyc|pt|pkl)$|/\.", name)]
    assert Path(archive.filename).stat().st_size <= 25_000_000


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
