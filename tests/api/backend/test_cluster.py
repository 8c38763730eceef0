import os
import signal

import pytest
from distributed import Client, LocalCluster
from tilescribe.api.backend import cluster
from tilescribe.api.backend.store import PyogrioStore
from tilescribe.core.captioning.pipeline import CaptionSummary


def contents(path):
    table = PyogrioStore(path).read(["tile_id", "source", "caption"])
    return table.columns, table.bounds.tolist()


@pytest.mark.slow
def test_a_cluster_that_loses_a_worker_equals_a_local_run(
    tilescribe, raster, tmp_path, monkeypatch
):
    monkeypatch.setattr(cluster.ClusterEngine, "block_size", 2)
    job, add = ["caption", raster, "--overlap", 75, "-o"], CaptionSummary.add
    tilescribe(*job, tmp_path / "local.gpkg")
    on_loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **on_loopback) as machines, Client(machines) as client:
        victims = list(client.run(os.getpid).values())[:1]

        def add_and_kill(summary, outcome):
            add(summary, outcome)
            if victims:
                os.kill(victims.pop(), signal.SIGKILL)

        monkeypatch.setattr(CaptionSummary, "add", add_and_kill)
        _, out, _ = tilescribe(
            *job, tmp_path / "spread.gpkg", "--scheduler", machines.scheduler_address
        )
    assert "25 of 25 tiles with ONNX Runtime on the CPU, through dask" in out
    assert contents(tmp_path / "spread.gpkg") == contents(tmp_path / "local.gpkg")
