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
    suspect = [name for name in names if re.search(r"\.(so|dll|exe|sh|pyc|pt|pkl)$|/\.", name)]
    assert suspect == ["tilescribe/.secrets.baseline"]
    assert Path(archive.filename).stat().st_size <= 25_000_000


@pytest.mark.slow
@pytest.mark.network
def test_an_install_from_a_git_url_is_whole_and_works_elsewhere(archive, tmp_path):
    archive.extractall(tmp_path)
    source, site = tmp_path / "tilescribe", tmp_path / "site"
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "--message=all"]):
        subprocess.run([*git, *arguments], check=True)
    install = ["-m", "pip", "install", "--quiet", "--no-deps", "--no-compile", "--target", site]
    subprocess.run([sys.executable, *install, f"git+{source.as_uri()}"], check=True)
    shutil.rmtree(source)
    in_folders = [name for name in archive.namelist() if re.match(r"tilescribe/(?!ui)\w+/", name)]
    assert not [name for name in [*in_folders, "tilescribe/py.typed"] if not (site / name).exists()]
    write_raster(site / "scene.tif", ground())
    script = (
        "import sys, tilescribe; from tilescribe.cli.main import main; print(tilescribe.__file__);"
        "main(['caption', 'scene.tif', '-o', 't.gpkg', '--device=cpu']);"
        "print(tilescribe.export(tilescribe.search('t.gpkg', 'river', top=3), 't.html'));"
        "sys.exit('torch' in sys.modules)"
    )
    said = subprocess.check_output([sys.executable, "-c", script], cwd=site, text=True)
    assert Path(said.splitlines()[0]).is_relative_to(site)
    assert said.splitlines()[-1] == "Exported 3 tiles to t.html."


def test_importing_the_package_imports_nothing_else():
    script = "import sys, tilescribe.api.context; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [name for name in loaded if name.startswith(("tilescribe.", "numpy"))] == [
        "tilescribe.api",
        "tilescribe.api.context",
    ]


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
