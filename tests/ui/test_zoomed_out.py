"""A large tile layer gives way to sums when the map is zoomed out."""

import pytest
import qgis.utils
from driving import wait_until
from made import NORTH, WEST, FakeTagger, edit, ground, write_raster
from qgis.core import QgsPointXY, QgsProject
from tilescribe.ui import zoomed_out
from tilescribe.ui.project.layers import refresh_tiles, show_tiles, tile_layers


@pytest.fixture
def tiles(monkeypatch, caption, store, tmp_path, request):
    """Two rows of four tiles, in two squares. The first has three tiles of the theme water."""
    monkeypatch.setattr(zoomed_out, "LARGE", 7)
    monkeypatch.setattr(zoomed_out, "REFRESH_MS", 0)
    monkeypatch.setattr("tilescribe.core.jobs.map_sums.SQUARES_ACROSS", 2)
    request.getfixturevalue("plugin")
    caption(write_raster(tmp_path / "a.tif", ground(448, 896)), captioner=FakeTagger())
    edit(store, "UPDATE tiles SET caption = 'a creek' WHERE fid = 2")
    return show_tiles(store.path)


def sums():
    return next(iter(QgsProject.instance().mapLayersByName("tiles é 地 (zoomed out)")), None)


def first_square():
    return (
        None if sums() is None else next((row.attributes() for row in sums().getFeatures()), None)
    )


def test_one_or_the_other_is_drawn_and_the_sums_follow_verdicts(tiles, store):
    assert not tiles.isInScaleRange(100_000)  # Before anything is drawn.
    wait_until(first_square)
    assert first_square() == [4, "water", 0.75]
    assert sums().extent() == tiles.extent()
    assert (
        next(sums().getFeatures())
        .geometry()
        .boundingBox()
        .contains(QgsPointXY(WEST + 223, NORTH - 223))
    )
    for scale in (5000, tiles.minimumScale(), 100_000):
        assert tiles.isInScaleRange(scale) is not sums().isInScaleRange(scale)
    edit(store, "UPDATE tiles SET caption = 'woods' WHERE fid IN (1, 2, 5, 6)")
    refresh_tiles(store.path)
    wait_until(lambda: first_square() == [4, "forest", 1])


def test_the_sums_are_hidden_filtered_and_removed_with_the_tiles(tiles):
    wait_until(first_square)
    root = QgsProject.instance().layerTreeRoot()
    root.findLayer(tiles).setItemVisibilityChecked(False)
    wait_until(lambda: not root.findLayer(sums()).isVisible())
    tiles.setSubsetString("row = 0")
    wait_until(lambda: sums() is None)
    assert not tiles.hasScaleBasedVisibility()
    tiles.setSubsetString("")
    wait_until(first_square)
    QgsProject.instance().removeMapLayer(tiles)
    wait_until(lambda: sums() is None)


def test_removing_the_sums_brings_the_tiles_back(tiles):
    wait_until(first_square)
    QgsProject.instance().removeMapLayer(sums())
    wait_until(lambda: not tiles.hasScaleBasedVisibility())
    assert sums() is None


def test_a_limit_that_the_user_lifts_stays_lifted(tiles):
    wait_until(first_square)
    tiles.setScaleBasedVisibility(False)
    tiles.reload()
    wait_until(lambda: sums() is None)
    assert not tiles.hasScaleBasedVisibility()


def test_a_layer_that_qgis_adds_gets_sums_too(tiles, store):
    QgsProject.instance().clear()
    layer = qgis.utils.iface.addVectorLayer(f"{store.path}|layername=tiles", "tiles é 地", "ogr")
    wait_until(first_square, 10)
    assert not layer.isInScaleRange(100_000)


def test_a_saved_project_gets_its_sums_again(tiles, tmp_path):
    wait_until(first_square)
    project, file = QgsProject.instance(), str(tmp_path / "map.qgz")
    assert project.write(file)
    assert project.read(file)
    wait_until(first_square)
    assert len(project.mapLayers()) == 2
    assert not tile_layers()[0].isInScaleRange(100_000)
