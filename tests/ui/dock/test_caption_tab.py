import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from driving import settle, wait_until, worker_pids
from made import NORTH, UTM, WEST, FakeTagger, ground, write_raster
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt
from qgis.utils import iface
from tilescribe.ui.backend.store import OgrStore
from tilescribe.ui.coordinates import reprojected
from tilescribe.ui.dock.area_chooser import POLYGONS, VISIBLE
from tilescribe.ui.project.layers import show_tiles, tile_layers

pytestmark = pytest.mark.slow
needs_proc = pytest.mark.skipif(not Path("/proc/self").exists(), reason="It reads /proc.")


def captions(dock):
    columns = OgrStore(dock.caption.output.path()).read(["tile_id", "caption"]).columns
    return dict(zip(columns["tile_id"], columns["caption"]))


@pytest.fixture
def long_run(dock, tmp_path):
    """A run with tiles saved and more to come. Its worker is held still until a test acts."""
    path = write_raster(tmp_path / "large.tif", ground(896, 896))
    layer = QgsProject.instance().addMapLayer(QgsRasterLayer(str(path), "large"))
    dock.caption.imagery.setLayer(layer)
    dock.caption.options.overlap.setValue(75)
    dock.caption.caption_button.click()
    (pid,) = wait_for_worker()
    held = []

    def hold(percent):
        if percent > 15 and not held:
            os.kill(pid, signal.SIGSTOP)
            held.append(percent)

    dock.caption.task.feedback.progressChanged.connect(hold, Qt.ConnectionType.DirectConnection)
    wait_until(lambda: held)
    return layer


def wait_for_worker():
    wait_until(worker_pids)
    return worker_pids()


def test_loading_the_plugin_loads_no_runtime(dock):
    assert dock.isVisible()
    assert not {"torch", "onnxruntime", "safetensors", "rasterio", "pyogrio"} & set(sys.modules)


def test_the_active_raster_is_previewed_captioned_and_shown(imagery, dock):
    settle(dock)
    assert dock.caption.preview.note.text().startswith("6 tiles, each 112 m across")
    assert all(label.isVisible() for label in dock.caption.preview.pictures)
    dock.caption.caption_button.click()
    settle(dock)
    (layer,) = tile_layers()
    assert (layer.featureCount(), layer.crs().authid()) == (6, UTM)
    assert layer.renderer().type() == "categorizedSymbol"
    assert "Captioned 6 of 6 tiles with ONNX Runtime on the CPU" in dock.caption.status.text()
    assert dock.tabs.currentWidget() is dock.search
    assert len(dock.search.hits) == 6


@needs_proc
def test_tiles_are_on_the_map_while_the_run_goes_on(long_run, dock):
    wait_until(lambda: dock.caption.live.layer is not None)
    tile = next(dock.caption.live.layer.getFeatures())
    assert tile["caption"] in captions(dock).values()
    assert long_run.extent().contains(tile.geometry().boundingBox())
    assert dock.caption.live.layer.crs() == long_run.crs()
    dock.caption.cancel_button.click()
    settle(dock)
    assert {layer.providerType() for layer in QgsProject.instance().mapLayers().values()} == {
        "gdal",
        "ogr",
    }


def test_qgis_and_the_command_line_agree(imagery, dock, tmp_path):
    dock.caption.options.resolution.setText("0.35; 0.5")
    dock.caption.caption_button.click()
    settle(dock)
    output = tmp_path / "cli.gpkg"
    command = ["-I", "-m", "tilescribe.cli", "caption", imagery.source(), "-o", output]
    clean = {"PATH": os.environ["PATH"]}
    subprocess.run(
        [os.environ["TILESCRIBE_PYTHON"], *command, "--resolution=0.35,0.5"], env=clean, check=True
    )
    columns = OgrStore(output).read(["tile_id", "caption"]).columns
    assert captions(dock) == dict(zip(columns["tile_id"], columns["caption"]))


def test_polygons_in_another_crs_limit_the_run(imagery, dock):
    polygons = QgsVectorLayer("Polygon?crs=EPSG:4326", "plots", "memory")
    plot = QgsGeometry.fromRect(QgsRectangle(WEST + 230, NORTH - 150, WEST + 240, NORTH - 100))
    feature = QgsFeature()
    feature.setGeometry(reprojected(plot, QgsCoordinateReferenceSystem(UTM), polygons.crs()))
    polygons.dataProvider().addFeatures([feature])
    QgsProject.instance().addMapLayer(polygons)
    dock.caption.area.kind.setCurrentIndex(POLYGONS)
    dock.caption.caption_button.click()
    settle(dock)
    assert [tile_id[-3:] for tile_id in captions(dock)] == ["0/2", "1/2"]


def test_a_run_over_the_visible_extent_resumes_after_the_map_has_moved(imagery, dock):
    iface.mapCanvas().setExtent(QgsRectangle(WEST + 50, NORTH - 60, WEST + 60, NORTH - 50))
    dock.caption.area.kind.setCurrentIndex(VISIBLE)
    dock.caption.caption_button.click()
    settle(dock)
    iface.mapCanvas().setExtent(imagery.extent())
    dock.caption.resume_button.click()
    settle(dock)
    assert "Kept 1 from the earlier run" in dock.caption.status.text()


def test_a_replaced_models_layer_resumes_while_it_is_shown(imagery, dock, caption, store):
    caption(Path(imagery.source()), captioner=FakeTagger(name="efficientnet"))
    shown = show_tiles(store.path)
    dock.caption.output.setFilePath(str(store.path))
    dock.caption.resume_button.click()
    settle(dock)
    assert "has been replaced" in dock.caption.status.text()
    assert tile_layers() == [shown]
    assert [layer.featureCount() for layer in tile_layers()] == [6]


def test_an_existing_output_is_replaced_only_on_request(imagery, dock, monkeypatch):
    dock.caption.output.path().write_text("precious")
    monkeypatch.setattr("tilescribe.ui.dock.caption_tab.panel.ask", lambda *_: None)
    dock.caption.caption_button.click()
    settle(dock)
    assert dock.caption.output.path().read_text() == "precious"
    monkeypatch.setattr("tilescribe.ui.dock.caption_tab.panel.ask", lambda *_: "Replace")
    for _ in range(2):
        dock.caption.caption_button.click()
        settle(dock)
    assert [layer.featureCount() for layer in tile_layers()] == [6]


@needs_proc
@pytest.mark.parametrize("interruption", ["cancel", "crash"])
def test_resume_finishes_an_interrupted_run(long_run, dock, interruption):
    if interruption == "cancel":
        dock.caption.cancel_button.click()
    else:
        os.kill(*worker_pids(), signal.SIGKILL)
    settle(dock)
    assert "Finished tiles are kept" in dock.caption.status.text()
    assert not worker_pids()
    assert 0 < tile_layers()[0].featureCount() < 169
    dock.caption.resume_button.click()
    settle(dock)
    assert len(captions(dock)) == tile_layers()[0].featureCount() == 169


@needs_proc
@pytest.mark.parametrize("what", ["layer", "project", "plugin"])
def test_taking_things_away_mid_run_leaves_no_process(long_run, plugin, dock, what):
    output = dock.caption.output.path()
    if what == "plugin":
        plugin.unload()
    else:
        project = QgsProject.instance()
        project.clear() if what == "project" else project.removeMapLayer(long_run.id())
        settle(dock)
    assert not worker_pids()
    assert not tile_layers()
    assert 0 < len(OgrStore(output).read([])) < 169


@pytest.mark.parametrize(
    ("field", "text", "message"),
    [("bands", "1,2,9", "band 9 was asked for"), ("resolution", "<b>x", "<b>x is not understood")],
)
def test_bad_options_get_one_plain_message(imagery, dock, field, text, message):
    getattr(dock.caption.options, field).setText(text)
    dock.caption.caption_button.click()
    settle(dock)
    assert message in dock.caption.status.text()
    assert dock.caption.status.textFormat() == Qt.TextFormat.PlainText
    assert not dock.caption.output.path().exists()


def test_with_no_raster_the_dock_says_what_to_do(dock):
    dock.caption.caption_button.click()
    assert "Add imagery" in dock.caption.status.text()


def test_the_map_tool_captions_one_spot_and_shows_where_it_looked(imagery, dock):
    dock.caption.spot_button.click()
    assert iface.mapCanvas().mapTool() is dock.spot_tool
    dock.spot_tool.canvasClicked.emit(
        QgsPointXY(WEST + 100, NORTH - 100), Qt.MouseButton.LeftButton
    )
    settle(dock)
    assert dock.inspector.words.count() >= 4
    plain = dock.inspector.picture.pixmap().toImage()
    dock.inspector.words.setCurrentRow(2)
    assert dock.inspector.picture.pixmap().toImage() != plain
    dock.spot_tool.canvasClicked.emit(QgsPointXY(0, 0), Qt.MouseButton.LeftButton)
    settle(dock)
    assert "outside the imagery" in dock.inspector.note.text()


def test_options_persist(plugin, dock):
    dock.caption.options.chip.setCurrentIndex(1)
    dock.search.cut.setValue(70)
    plugin.unload()
    plugin.initGui()
    again = plugin.open_dock()
    assert (again.caption.options.chip.currentData(), again.search.cut.value()) == (256, 70)
