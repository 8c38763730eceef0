import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import nullcontext

import pytest
from made import NORTH, WEST, FakeTagger, column, ground, write_raster
from tilescribe.api.backend.python import PythonBackend
from tilescribe.api.backend.store import PyogrioStore
from tilescribe.core.errors import StoreError
from tilescribe.models.folder import ModelFolder

COMMAND = [sys.executable, "-m", "tilescribe.cli"]


@pytest.fixture(autouse=True)
def scene(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_raster(tmp_path / "scene.tif", ground())


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def contents(path):
    store = PyogrioStore(path)
    return sorted(zip(*(column(store, name) for name in ("tile_id", "caption", "bounds"))))


def test_caption_search_and_export(tilescribe, tmp_path):
    status, out, _ = tilescribe("caption", "scene.tif", "-o", "t.gpkg", "--device", "cpu")
    assert (status, out[:48]) == (0, "Captioned 4 of 4 tiles with ONNX Runtime on the ")
    hits = lines(tilescribe("search", "t.gpkg", "river", "--top", 3, "--json")[1])
    assert [list(hit) for hit in hits] == [
        ["tile_id", "score", "caption", "match", "why", "tags", "tag_chances"]
    ] * 3
    alike = lines(tilescribe("search", "t.gpkg", "--like", hits[2]["tile_id"], "--json")[1])
    assert (alike[0]["tile_id"], alike[0]["score"]) == (hits[2]["tile_id"], 1)
    assert tilescribe("search", "t.gpkg", "-harbor")[0] == 0
    tilescribe("export", "t.gpkg", "-o", "best.geojson", "--query", "river", "--top", 3)
    exported = json.loads((tmp_path / "best.geojson").read_bytes())["features"]
    assert [tile["properties"]["tile_id"] for tile in exported] == [hit["tile_id"] for hit in hits]


def test_describe_says_of_an_image_what_caption_says_of_that_tile(tilescribe, tmp_path):
    write_raster(tmp_path / "tile.tif", ground(224, 224))
    tilescribe("caption", "tile.tif", "-o", "t.gpkg")
    tile = PyogrioStore(tmp_path / "t.gpkg").read(["caption", "confidence", "tags"]).record(0)
    (said,) = lines(tilescribe("describe", "tile.tif")[1])
    assert ",".join(said.pop("tag_chances")) == said.pop("tags") == (tile.tags or "")
    assert said == {"image": "tile.tif", "caption": tile.caption, "confidence": tile.confidence}


def test_an_area_in_another_crs(tilescribe, tmp_path):
    ring = [[15.0001, 45.1530], [15.0002, 45.1530], [15.0002, 45.1531], [15.0001, 45.1530]]
    (tmp_path / "a.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    tilescribe("caption", "scene.tif", "-o", "t.gpkg", "--area", "a.geojson")
    assert [row[2] for row in contents(tmp_path / "t.gpkg")] == [
        (WEST, NORTH - 112, WEST + 112, NORTH)
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("caption missing.tif -o t.gpkg", "There is no file"),
        ("caption scene.tif -o t.shp", "ending in .gpkg"),
        ("caption scene.tif -o t.gpkg --resolution fine", "not understood"),
        ("caption scene.tif -o t.gpkg --resolution nan", "resolution cannot be"),
        ("caption scene.tif -o t.gpkg --chip 100", "--chip"),
        ("caption scene.tif -o t.gpkg --max-tiles 3", "limit is 3"),
        ("caption scene.tif -o t.gpkg --extent 0,0,1,1", "outside"),
        ("caption scene.tif -o t.gpkg --model nothing", "no model called"),
        ("caption scene.tif -o t.gpkg --resume --overwrite", "Choose one"),
        ("caption scene.tif -o t.gpkg --runtime onnx --device mps", "No mps device"),
        ("search scene.tif river", "cannot be read as a GeoPackage"),
        ("search t.gpkg river", "There is no file"),
        ("search t.gpkg river bank", "in quotes"),
        ("search t.gpkg river --tpo", "No such option"),
        ("export t.gpkg -o t.csv", "There is no file"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(tilescribe, tmp_path, arguments, cause):
    status, out, errors = tilescribe(*arguments.split())
    assert (status != 0, out, errors.count("\n")) == (True, "", 1)
    assert cause in errors
    assert [path.name for path in tmp_path.iterdir()] == ["scene.tif"]


@pytest.mark.parametrize("file", ["model.json", "weights.safetensors", "encoder.onnx", "step.onnx"])
def test_a_damaged_model_is_named(tilescribe, tmp_path, file):
    damaged = shutil.copytree(ModelFolder.find().path, tmp_path / "model") / file
    damaged.write_bytes(damaged.read_bytes()[:1000])
    status, _, errors = tilescribe("caption", "scene.tif", "-o", "t.gpkg", "--model", "model")
    assert (status, errors.count("\n")) == (1, 1)
    assert f"is damaged ({file}" in errors


def test_a_newer_model_asks_for_an_upgrade(tilescribe, tmp_path):
    (tmp_path / "model.json").write_text('{"format": 99}')
    assert "Upgrade TileScribe" in tilescribe("describe", "scene.tif", "--model", ".")[2]


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="It limits the size of files.")
def test_resume_after_a_kill_and_a_full_disk_equals_an_unbroken_run(tilescribe, tmp_path):
    import resource

    write_raster(tmp_path / "large.tif", ground(1120, 1120))
    job = ["caption", "large.tif", "--overlap", "75", "--resume", "-o"]
    tilescribe(*job, "whole.gpkg")
    whole, broken = contents(tmp_path / "whole.gpkg"), tmp_path / "broken.gpkg"

    def saved():
        try:
            return len(PyogrioStore(broken).read([]))
        except StoreError:
            return 0

    with subprocess.Popen([*COMMAND, *job, broken]) as process:
        while process.poll() is None and not saved():
            time.sleep(0.01)
        process.kill()
    after_kill, room = saved(), broken.stat().st_size + 8192
    assert 0 < after_kill < len(whole)

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    full = subprocess.run(
        [*COMMAND, *job, broken], preexec_fn=fill_disk, capture_output=True, check=False
    )
    assert b"Check that the disk has room" in full.stderr
    assert b"Traceback" not in full.stderr
    assert after_kill <= saved() < len(whole)
    assert tilescribe(*job, broken)[0] == 0
    assert contents(broken) == whole


def test_describe_and_search_print_tags(tilescribe, caption, store, scene, monkeypatch):
    caption(scene, captioner=FakeTagger())
    tags = {"tags": "river,water,trees", "tag_chances": {"river": 0.8, "water": 0.8, "trees": 0.6}}
    assert lines(tilescribe("search", store.path, "creek", "--json")[1]) == [
        {"tile_id": "scene.tif/0.5002m/0/0", "score": 0.8, "caption": "a river", **tags}
        | {"match": True, "why": "river 80%"}
    ]
    monkeypatch.setattr(ModelFolder, "find", lambda _: FakeTagger())
    monkeypatch.setattr(PythonBackend, "start_captioner", lambda _, model, __: nullcontext(model))
    assert lines(tilescribe("describe", "scene.tif")[1]) == [
        {"image": "scene.tif", "caption": "a river", "confidence": 0.5, **tags}
    ]
