"""The suite runs twice: in plain Python, and inside QGIS, where the jobs get QGIS's backend."""

from contextlib import ExitStack, nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from made import IN_QGIS, FakeCaptioner, Recorder, ground, write_raster
from tilescribe.core.captioning.output import IfExists
from tilescribe.core.captioning.plan import Request
from tilescribe.core.jobs import caption as caption_job

PLAIN_ONLY = [
    "api/backend",
    "cli",
    "core/imagery/test_grid.py",
    "models",
    "packaging",
    "release/test_released_commands.py",
    "release/test_released_models.py",
    "training",
]
QGIS_ONLY = ["release/test_released_algorithms.py", "ui"]
collect_ignore = PLAIN_ONLY if IN_QGIS else QGIS_ONLY
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("The real scenes and data sets are not beside this checkout.")
    return DATA


@pytest.fixture(autouse=True)
def deliver_events():
    """Events that pile up over hundreds of tests take QGIS minutes to deliver."""
    yield
    if IN_QGIS:
        from qgis.PyQt.QtCore import QCoreApplication, QEvent

        QCoreApplication.processEvents()
        QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def backend():
    if IN_QGIS:
        from tilescribe.ui.backend.backend import QgisBackend

        return QgisBackend()
    from tilescribe.api.backend.python import PythonBackend

    return PythonBackend()


@pytest.fixture
def store(backend, tmp_path):
    return backend.open_store(tmp_path / "tiles é 地.gpkg")


@pytest.fixture
def raster(tmp_path):
    """Two by two tiles of 112 m."""
    return write_raster(tmp_path / "scene.tif", ground())


@pytest.fixture
def caption(backend, store, monkeypatch):
    """Runs the job into `store`, with a stand-in for the model that keeps the chips it is given."""

    def caption(rasters, if_exists=IfExists.OVERWRITE, captioner=None, feedback=None, **request):
        captioner, feedback = captioner or FakeCaptioner(), feedback or Recorder()
        rasters = rasters if isinstance(rasters, list) else [rasters]
        run = caption_job.CaptionRun(rasters, captioner, Request(**request))
        with monkeypatch.context() as patch:
            patch.setattr(backend, "start_captioner", lambda *_: nullcontext(captioner))
            summary = caption_job.caption(backend, run, store.path, if_exists, feedback)
        return SimpleNamespace(summary=summary, chips=captioner.chips, notices=feedback.notices)

    return caption


@pytest.fixture
def plugin():
    """The plugin, started in QGIS's window."""
    import qgis.utils

    assert qgis.utils.loadPlugin("tilescribe")
    plugin = __import__("tilescribe").classFactory(qgis.utils.iface)
    qgis.utils.plugins["tilescribe"] = plugin
    plugin.initGui()
    yield plugin
    plugin.unload()


@pytest.fixture
def tilescribe(capfd):
    """Runs a command, and returns its status, its output and its errors."""
    from tilescribe.cli.main import main

    def run(*arguments):
        return main([str(argument) for argument in arguments]), *capfd.readouterr()

    return run
