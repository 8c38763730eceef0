"""The suite runs twice: in plain Python, and inside QGIS, where it gets QGIS's adapters."""

from contextlib import ExitStack
from pathlib import Path

import pytest
from made import IN_QGIS, FakeCaptioner
from tilescribe.core.captioning.blocks import LocalEngine
from tilescribe.core.captioning.output import IfExists
from tilescribe.core.captioning.pipeline import run
from tilescribe.core.captioning.plan import Request, make_plan

collect_ignore = [] if IN_QGIS else ["ui"]
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("The real scenes and data sets are not beside this checkout.")
    return DATA


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def open_source(stack):
    if IN_QGIS:
        from qgis.core import QgsRasterLayer
        from tilescribe.ui.backend.source import LayerSource

        return lambda path: LayerSource(QgsRasterLayer(str(path), path.name, "gdal"))
    from tilescribe.api.backend.source import open_raster

    return lambda path: stack.enter_context(open_raster(str(path)))


@pytest.fixture
def store(tmp_path):
    if IN_QGIS:
        from tilescribe.ui.backend.store import OgrStore as Store
    else:
        from tilescribe.api.backend.store import PyogrioStore as Store
    return Store(tmp_path / "tiles é 地.gpkg")


@pytest.fixture
def toolkit(stack):
    if IN_QGIS:
        from tilescribe.ui.backend.toolkit import QgisToolkit

        return QgisToolkit([])
    from tilescribe.cli.exporting import RasterioToolkit

    return RasterioToolkit(stack)


@pytest.fixture
def caption(open_source, store):
    """Runs the pipeline into `store` with a captioner that keeps the chips it is given."""

    def caption(path, if_exists=IfExists.OVERWRITE, captioner=None, progress=None, **request):
        captioner = captioner or FakeCaptioner()
        captioner.plan = make_plan(open_source(path), captioner.info, Request(**request))
        captioner.summary = run(
            [captioner.plan], LocalEngine(captioner), store, if_exists, progress or id
        )
        return captioner

    return caption
