"""The command line, with Windows' paths, code pages and locks."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from made import NORTH, WEST, ground, write_raster

ONE_TILE = f"{WEST + 1},{NORTH - 9},{WEST + 9},{NORTH - 1}"
LONG_CHARACTERS = 200  # Wine 8 cannot resolve a path past 260, and drafts add to the length.


def test_caption_search_and_export_in_a_long_awkward_path(tilescribe, tmp_path):
    (folder := Path(str(tmp_path / "Мои карты 地图 é & (1)").ljust(LONG_CHARACTERS, "x"))).mkdir()
    raster, layer = write_raster(folder / "сцена 1.tif", ground()), folder / "слой 1.gpkg"
    commands = [
        ("caption", raster, "-o", layer),
        ("caption", raster, "-o", layer, "--overwrite"),
        ("search", layer, "trees", "--top", 2),
        *(("export", layer, "-o", folder / f"вывод.{kind}") for kind in ("html", "shp", "csv")),
    ]
    for command in commands:
        status, _, errors = tilescribe(*command)
        assert status == 0, errors
    assert not list(folder.glob(".tilescribe*"))


def test_a_path_that_is_too_long_is_named_as_such(tilescribe, raster, tmp_path):
    folder = str(tmp_path / ("x" * 100) / "y").ljust(300, "y")
    Path(rf"\\?\{folder}").mkdir(parents=True)
    status, _, errors = tilescribe("caption", raster, "-o", Path(folder, "tiles.gpkg"))
    assert (status, "too long a path" in errors) == (1, True), errors


@pytest.mark.parametrize(("output", "held"), [("out.csv", "out.csv"), ("out.shp", "out.dbf")])
def test_an_export_that_a_program_holds_stays_whole(
    tilescribe, caption, raster, store, output, held
):
    caption(raster)
    folder = store.path.parent
    assert tilescribe("export", store.path, "-o", folder / output)[0] == 0
    before = {file: file.read_bytes() for file in folder.glob("out.*")}
    again = "export", store.path, "-o", folder / output, "--overwrite", "--extent", ONE_TILE
    with (folder / held).open("rb"):
        status, _, errors = tilescribe(*again)
    assert (status, "no program has it open" in errors) == (1, True), errors
    assert {file: file.read_bytes() for file in folder.glob("out.*")} == before
    assert tilescribe(*again)[0] == 0


def test_a_name_outside_the_code_page_can_be_printed(tmp_path):
    image = write_raster(tmp_path / "地图.tif", ground())
    command = [sys.executable, "-m", "tilescribe.cli", "caption", image, "-o", tmp_path / "地.gpkg"]
    variables = os.environ | {"PYTHONUTF8": "0"}
    done = subprocess.run(command, input=b"", capture_output=True, env=variables, check=False)
    assert (done.returncode, b"Captioned 4 of 4" in done.stdout) == (0, True), done.stderr
