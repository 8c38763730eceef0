"""These tests drive the plugin in QGIS's own window."""

import pytest
import qgis.utils
from driving import settle
from made import ground, write_raster
from qgis.core import QgsProject, QgsRasterLayer, QgsSettings
from tilescribe.ui import settings


@pytest.fixture(autouse=True)
def empty_project(tmp_path, monkeypatch):
    """Also fails a test in which a slot raised, which QGIS would show in a dialog."""
    raised = []
    monkeypatch.setattr("sys.excepthook", lambda _kind, error, _trace: raised.append(error))
    QgsSettings().remove("tilescribe")
    settings.OUTPUT_FOLDER.set(str(tmp_path))
    yield
    QgsProject.instance().clear()
    if raised:
        raise raised[0]


@pytest.fixture
def dock(plugin):
    plugin.action.trigger()
    yield plugin.dock
    if plugin.dock:
        settle(plugin.dock)


@pytest.fixture
def imagery(tmp_path):
    path = write_raster(tmp_path / "scène 地图.tif", ground(448, 672))
    layer = QgsProject.instance().addMapLayer(QgsRasterLayer(str(path), "scene"))
    canvas = qgis.utils.iface.mapCanvas()
    QgsProject.instance().setCrs(layer.crs())
    canvas.setExtent(layer.extent())
    return layer


@pytest.fixture
def process(plugin):
    """Runs one of the algorithms as a script or a model would."""
    import processing

    return lambda name, **parameters: processing.run(f"tilescribe:{name}", parameters)
