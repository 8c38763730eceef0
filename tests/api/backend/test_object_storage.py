"""The example of docs/clusters.md: workers read Cloud Optimized GeoTIFFs from a bucket."""

import re
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

import pytest
import rasterio.shutil
from distributed import LocalCluster
from made import NORTH, WEST, column, ground, write_raster
from tilescribe.api.backend.store import PyogrioStore

ROOT = Path(__file__).resolve().parents[3]
MINIO = ROOT / ".cache" / "s3" / "bin" / "minio"
EXAMPLE = (ROOT / "docs" / "clusters.md").read_text("utf-8").partition("## Object storage")[2]
KEY, SECRET = "analyst", "not-for-the-layer"  # pragma: allowlist secret


@pytest.fixture
def server(tmp_path, monkeypatch):
    """An empty bucket on the loopback interface, with the example's variables set for it."""
    if not MINIO.exists():
        pytest.skip("There is no S3 server. `make s3` installs one.")
    (tmp_path / "s3" / "imagery").mkdir(parents=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = "{}:{}".format(*free.getsockname())
    variables = dict(re.findall(r"export (\w+)=(\S+)", EXAMPLE))
    variables.update(AWS_S3_ENDPOINT=address, AWS_HTTPS="NO", NO_PROXY="127.0.0.1")
    variables.update(AWS_ACCESS_KEY_ID=KEY, AWS_SECRET_ACCESS_KEY=SECRET)
    variables.update(MINIO_ROOT_USER=KEY, MINIO_ROOT_PASSWORD=SECRET)
    variables.update(MINIO_UPDATE="off", MINIO_BROWSER="off", MINIO_CI_CD="on")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    options = "--quiet", "--address", address, "--certs-dir", tmp_path / "certs"
    with subprocess.Popen([MINIO, "server", *options, tmp_path / "s3"]) as process:
        try:
            for _ in range(300):
                with suppress(OSError), urlopen(f"http://{address}/minio/health/cluster"):
                    break
                time.sleep(0.1)
            yield
        finally:
            process.kill()


@pytest.fixture
def sheets(server, tmp_path):
    """Two files side by side, of which the bucket has Cloud Optimized copies."""
    files = [tmp_path / "west.tif", tmp_path / "east.tif"]
    for number, file in enumerate(files):
        write_raster(
            file, ground(seed=number), transform=(WEST + 224 * number, 0.5, 0, NORTH, 0, -0.5)
        )
        with rasterio.Env(CPL_VSIL_USE_TEMP_FILE_FOR_RANDOM_WRITE="YES", CPL_TMPDIR=str(tmp_path)):
            rasterio.shutil.copy(file, f"/vsis3/imagery/{file.name}", driver="COG", blocksize=256)
    return files


@pytest.mark.slow
def test_a_cluster_captions_a_bucket_as_one_machine_does_its_files(
    sheets, tilescribe, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    (command,) = re.findall(r"^tilescribe (caption .*)", EXAMPLE.replace("\\\n", ""), re.MULTILINE)
    on_loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **on_loopback) as machines:
        arguments = command.replace("tcp://SCHEDULER:8786", machines.scheduler_address).split()
        status, out, errors = tilescribe(*arguments)
    assert status == 0, errors
    assert "8 of 8 tiles with ONNX Runtime on the CPU, through dask" in out
    tilescribe("caption", *sheets, "-o", "local.gpkg")
    spread, local = (PyogrioStore(tmp_path / name) for name in ("country.gpkg", "local.gpkg"))
    for field in ("tile_id", "bounds", "caption", "embedding"):
        assert column(spread, field) == column(local, field)
    assert SECRET.encode() not in spread.path.read_bytes()
