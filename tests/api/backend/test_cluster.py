import json
import os
import signal
import threading

import dask
import pytest
from distributed import Client, LocalCluster
from made import NORTH, WEST, FakeCaptioner, Recorder, column
from tilescribe.api.backend import cluster
from tilescribe.api.backend.store import PyogrioStore
from tilescribe.core.captioning.captioner import Hardware
from tilescribe.core.captioning.pipeline import CaptionSummary
from tilescribe.core.errors import Cancelled, WorkerError
from tilescribe.core.jobs.caption import CaptionRun, caption
from tilescribe.models.folder import ModelFolder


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


@pytest.fixture
def machines(monkeypatch):
    """One worker in this process, with a stand-in for the model and a tile in each block."""
    monkeypatch.setattr(cluster, "_captioner", lambda _: FakeCaptioner())
    monkeypatch.setattr(cluster.ClusterEngine, "block_size", 1)
    monkeypatch.setattr(cluster, "POLL_SECONDS", 0.02)
    on_loopback = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", **on_loopback}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as machines:
        yield machines
        with dask.config.set({"distributed.comm.timeouts.connect": "1s"}):  # It may be dead.
            machines.close()


@pytest.fixture
def spread(backend, machines, raster, store, monkeypatch):
    """Runs the job, and calls `mishap` on the worker at the third tile, once two are counted."""

    def spread(mishap, feedback=None):
        cut_block, counted = cluster.cut_block, threading.Semaphore(0)

        def cut_or_fail(block):
            if block.tiles[0].row and not block.tiles[0].col:
                for _ in range(2):
                    counted.acquire(timeout=30)
                mishap()
            return cut_block(block)

        monkeypatch.setattr(cluster, "cut_block", cut_or_fail)
        hardware = Hardware(scheduler=machines.scheduler_address)
        run = CaptionRun([raster], ModelFolder.find(), hardware=hardware)
        feedback = feedback or Recorder()
        caption(backend, run, store.path, feedback=feedback, on_records=lambda _: counted.release())

    return spread


@pytest.mark.slow
def test_a_block_that_times_out_ends_the_run(spread, store):
    def time_out():
        raise TimeoutError("the share is gone")

    with pytest.raises(WorkerError, match=r"the share is gone.*can be resumed"):
        spread(time_out)
    assert column(store, "status") == ["captioned"] * 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("part", "cause"), [("worker", "No worker has run"), ("scheduler", "no longer answers")]
)
def test_a_dead_cluster_ends_the_run(spread, machines, store, monkeypatch, part, cause):
    ended = threading.Event()

    def die():
        monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 1)
        if part == "worker":
            machines.sync(machines.workers[0].close, executor_wait=False)
        else:
            machines.sync(machines.scheduler.close)
        ended.wait(30)

    with pytest.raises(WorkerError, match=f"{cause}.*can be resumed"):
        spread(die)
    ended.set()
    assert column(store, "status") == ["captioned"] * 2


@pytest.mark.slow
def test_cancelling_while_a_block_is_awaited_is_no_fault(spread):
    ended, feedback = threading.Event(), Recorder()

    def stall():
        feedback.progress = Recorder(stop_at=0).progress
        ended.wait(30)

    with pytest.raises(Cancelled):
        spread(stall, feedback)
    ended.set()


@pytest.mark.slow
def test_a_cluster_sums_a_feature_from_several_blocks(machines, tilescribe, raster, store):
    road = {"type": "LineString", "coordinates": [[WEST + 9, NORTH - 9], [WEST + 215, NORTH - 99]]}
    crs = {"type": "name", "properties": {"name": "EPSG:32633"}}
    rows = [{"type": "Feature", "geometry": shape, "properties": {}} for shape in (road, None)]
    file = raster.with_name("roads.geojson")
    file.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": rows}))
    arguments = "--features", file, "--resolution", 0.3, "--scheduler", machines.scheduler_address
    status, out, _ = tilescribe("caption", raster, "-o", store.path, *arguments)
    assert (status, column(store, "status")) == (0, ["captioned", "blank"])
    assert "Captioned 1 of 2 features with a test, through dask" in out
