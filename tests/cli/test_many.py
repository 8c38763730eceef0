"""Many rasters, and many machines."""

import json
import os
import signal

import pytest
from distributed import Client, LocalCluster
from made import NORTH, WEST, ground, write_raster
from tilescribe.api.backend import cluster
from tilescribe.api.backend.store import PyogrioStore
from tilescribe.core.captioning.pipeline import Summary


def columns(path):
    return PyogrioStore(path).read(["tile_id", "source", "caption", "bounds"])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "sheets").mkdir()
    (tmp_path / "sheets" / "notes.txt").touch()
    write_raster(tmp_path / "sheets" / "a.tif", ground())
    write_raster(
        tmp_path / "sheets" / "b.TIF",
        ground(seed=1),
        transform=(WEST + 224, 0.5, 0, NORTH, 0, -0.5),
    )
    return tmp_path / "sheets"


def test_a_folder_goes_into_one_layer(tilescribe, folder, tmp_path):
    layer = tmp_path / "t.gpkg"
    tilescribe("caption", folder, "-o", layer)
    assert columns(layer)["source"] == ["a.tif"] * 4 + ["b.TIF"] * 4
    refusal = tilescribe("caption", folder / "a.tif", "-o", layer, "--resume")[2]
    assert "raster was a.tif, b.TIF and is now a.tif" in refusal


def test_rasters_of_several_crss_share_web_mercator(tilescribe, folder, tmp_path):
    write_raster(folder / "c.tif", ground(), "EPSG:2994", (636_000, 1.5, 0, 850_000, 0, -1.5))
    tilescribe("caption", folder, "-o", tmp_path / "t.gpkg")
    assert "Pseudo-Mercator" in PyogrioStore(tmp_path / "t.gpkg").crs_wkt()
    tilescribe("export", tmp_path / "t.gpkg", "-o", tmp_path / "t.geojson")
    features = json.loads((tmp_path / "t.geojson").read_bytes())["features"]
    places = {
        it["properties"]["source"]: round(it["geometry"]["coordinates"][0][0][0]) for it in features
    }
    assert places == {"a.tif": 15, "b.TIF": 15, "c.tif": -123}
    assert tilescribe("export", tmp_path / "t.gpkg", "-o", tmp_path / "chips.json")[0] == 0


def test_rasters_of_one_name_are_refused(tilescribe, folder, tmp_path):
    twin = write_raster(tmp_path / "a.tif", ground())
    assert "Rename one" in tilescribe("caption", folder, twin, "-o", tmp_path / "t.gpkg")[2]


def test_a_cluster_that_loses_a_worker_equals_a_local_run(
    tilescribe, folder, tmp_path, monkeypatch
):
    monkeypatch.setattr(cluster.ClusterEngine, "block_size", 4)
    job, add = ["caption", folder, "--overlap", 75, "-o"], Summary.add
    tilescribe(*job, tmp_path / "local.gpkg")
    on_loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **on_loopback) as machines, Client(machines) as client:
        victims = list(client.run(os.getpid).values())[:1]

        def add_and_kill(summary, outcome):
            add(summary, outcome)
            if victims:
                os.kill(victims.pop(), signal.SIGKILL)

        monkeypatch.setattr(Summary, "add", add_and_kill)
        _, out, _ = tilescribe(
            *job, tmp_path / "spread.gpkg", "--scheduler", machines.scheduler_address
        )
    assert "50 of 50 tiles with ONNX Runtime on the CPU, through dask" in out
    assert columns(tmp_path / "spread.gpkg") == columns(tmp_path / "local.gpkg")
