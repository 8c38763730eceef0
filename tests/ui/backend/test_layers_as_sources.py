"""Whatever QGIS draws can be captioned, with the layer's own settings."""

import sqlite3
from collections import Counter
from contextlib import closing
from urllib.parse import parse_qs, quote, urlparse

import numpy as np
import pytest
from driving import serve, wait_until
from made import FakeCaptioner, column, ground, write_raster
from qgis.core import (
    QgsContrastEnhancement,
    QgsCoordinateReferenceSystem,
    QgsGeometry,
    QgsMultiBandColorRenderer,
    QgsRasterLayer,
    QgsRasterMinMaxOrigin,
    QgsRasterRange,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QThread
from tilescribe.core.captioning.output import IfExists
from tilescribe.core.errors import RasterError
from tilescribe.core.geometry import Area, Bounds
from tilescribe.core.imagery.rendering import Rendering
from tilescribe.core.layer.settings import read_settings
from tilescribe.ui.backend import source as qgis_source
from tilescribe.ui.backend.toolkit import QgisToolkit
from tilescribe.ui.coordinates import area_of_file, to_area
from tilescribe.ui.tasks import Tasks

ORANGE = (200, 120, 40)
AREA = Area.of([Bounds(10, 10, 700, 200).polygon])  # Just north-east of the world's centre.
WEB = {"area": AREA, "resolutions_m": (0.6,)}
CAPABILITIES = """<WMT_MS_Capabilities version="1.1.1" xmlns:xlink="http://www.w3.org/1999/xlink">
<Service><Name>OGC:WMS</Name></Service><Capability><Request><GetMap><Format>image/png</Format>
<DCPType><HTTP><Get><OnlineResource xlink:href="{url}/wms?"/></Get></HTTP></DCPType></GetMap>
</Request><Layer><Name>ortho</Name><SRS>EPSG:3857</SRS>
<BoundingBox SRS="EPSG:3857" minx="0" miny="0" maxx="5000" maxy="5000"/></Layer>
</Capability></WMT_MS_Capabilities>"""


def png(rows=256, cols=256):
    return QgisToolkit().encode(np.full((rows, cols, 3), ORANGE, dtype=np.uint8), "PNG")


def xyz(url, extra=""):
    template = quote(f"{url}/SECRET1/{{z}}/{{x}}/{{y}}.png?key=SECRET2", safe=":/")
    return QgsRasterLayer(f"type=xyz&url={template}&zmin=0&zmax=18{extra}", "tiles", "wms")


def test_the_layers_band_choice_is_the_default(caption, tmp_path):
    pixels = np.concatenate([ground(224, 224), ground(224, 224, 1)])
    layer = QgsRasterLayer(str(write_raster(tmp_path / "six.tif", pixels)))
    layer.setRenderer(QgsMultiBandColorRenderer(layer.dataProvider(), 6, 4, 1))
    assert np.array_equal(caption(layer).chips[0], pixels[[5, 3, 0]].transpose(1, 2, 0))


def test_the_layers_no_data_settings_are_the_default(caption, tmp_path):
    pixels = ground()
    pixels[:, :224, :224], pixels[:, 224:, :224] = 7, 9
    layer = QgsRasterLayer(str(write_raster(tmp_path / "holes.tif", pixels, nodata=7)))
    assert caption(layer).summary.blank == 1
    for band in (1, 2, 3):
        layer.dataProvider().setUserNoDataValue(band, [QgsRasterRange(8, 10)])
    assert caption(layer).summary.blank == 2
    for band in (1, 2, 3):
        layer.dataProvider().setUseSourceNoDataValue(band, False)
    assert caption(layer).summary.blank == 1


def stretched(layer, ranges):
    renderer = layer.renderer()
    for colour, (black, white) in zip(("Red", "Green", "Blue"), ranges):
        contrast = QgsContrastEnhancement(layer.dataProvider().dataType(1))
        contrast.setContrastEnhancementAlgorithm(
            QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum
        )
        contrast.setMinimumValue(black)
        contrast.setMaximumValue(white)
        getattr(renderer, f"set{colour}ContrastEnhancement")(contrast)
    renderer.setMinMaxOrigin(QgsRasterMinMaxOrigin())  # As when the values are typed.
    return layer


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_the_users_stretch_reaches_the_chips_and_is_recorded(
    backend, caption, store, tmp_path, dtype
):
    pixels = (ground(224, 224) // 5).astype(dtype)
    path = write_raster(tmp_path / "dim.tif", pixels)
    (chip,) = caption(stretched(QgsRasterLayer(str(path)), [(0, 51), (0, 85), (0, 255)])).chips
    assert np.array_equal(chip, pixels.transpose(1, 2, 0) * [5, 3, 1])
    (saved,), plain = read_settings(store).sources, backend.open_source(path)
    again = Rendering.recorded(plain, saved.bands, saved.stretch)
    assert np.array_equal(again.render(plain, saved.extent, (224, 224)).on_white((224, 224)), chip)


def test_a_corrected_crs_holds_when_the_layer_is_warped(backend, tmp_path):
    layer = QgsRasterLayer(str(write_raster(tmp_path / "zone.tif", ground(), "EPSG:32632")))
    layer.setCrs(QgsCoordinateReferenceSystem("EPSG:32633"))
    warped = backend.open_source(layer, "EPSG:3857")
    assert warped.to_lon_lat(warped.info.bounds.centre) == pytest.approx((15, 45.15), abs=0.01)


def test_polygons_count_however_deep_in_a_collection():
    square = "(({0} 0, {0} 1, {1} 1, {1} 0, {0} 0))".format
    shape = QgsGeometry.fromWkt(
        f"GeometryCollection (Point (9 9), Polygon {square(0, 1)}, MultiPolygon ({square(4, 5)}))"
    )
    assert to_area([shape], QgsCoordinateReferenceSystem()).bounds == (0, 0, 5, 1)


def test_every_folder_of_a_kml_counts(tmp_path):
    folder = (
        "<Folder><name>{0}</name><Placemark><Polygon><outerBoundaryIs><LinearRing><coordinates>"
        "{0},0 {0}.5,0 {0},1 {0},0</coordinates></LinearRing></outerBoundaryIs></Polygon>"
        "</Placemark></Folder>"
    ).format
    (path := tmp_path / "plots.kml").write_text(
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folder(1)}{folder(7)}'
        "</Document></kml>"
    )
    assert area_of_file(str(path)).bounds == (1, 0, 7.5, 1)
    with pytest.raises(RasterError, match="cannot be read as an area"):
        area_of_file(str(tmp_path / "absent.kml"))


@pytest.mark.parametrize("status", [404, 503])
def test_a_dropped_web_tile_is_retried_and_then_recorded_as_failed(caption, store, status):
    asked, broken = Counter(), {2**17 + 3}

    def answer(path):
        asked[path] += 1
        x = int(path.split("/")[3])
        flaky = x == 2**17 + 1 and asked[path] == 1
        return (
            (status, {"Content-Type": "text/plain"}, b"")
            if flaky or x in broken
            else (200, {"Content-Type": "image/png"}, png())
        )

    with serve(answer) as url:
        layer = xyz(url, "&username=SECRET3&password=SECRET4")
        done = caption(layer, **WEB)
        summary = done.summary
        assert (summary.blank, summary.captioned + summary.failed) == (0, summary.total)
        assert 0 < summary.failed <= summary.total / 2
        assert np.all(np.array(done.chips) == ORANGE)
        assert b"SECRET" not in store.path.read_bytes() + str(summary).encode()
        broken.clear()
        caption(layer, IfExists.RESUME, **WEB)
    assert column(store, "status") == ["captioned"] * summary.total


def test_a_jpeg_tile_that_is_cut_short_fails(caption):
    whole = QgisToolkit().encode(ground(256, 256).transpose(1, 2, 0).copy(), "JPEG")

    def answer(path):
        is_cut = int(path.split("/")[3]) == 2**17 + 3
        return 200, {"Content-Type": "image/jpeg"}, whole[: len(whole) // (2 if is_cut else 1)]

    with serve(answer) as url:
        done = caption(xyz(url), **WEB)
    assert 0 < done.summary.failed <= done.summary.total / 2
    assert (np.array(done.chips) == 128).all(-1).mean() < 0.002


def test_a_provider_belongs_to_the_thread_that_reads(backend, raster, monkeypatch):
    source, read_block, is_ours = backend.open_source(raster), qgis_source.read_block, []

    def noting(provider, *arguments):
        is_ours.append(provider.thread() == QThread.currentThread())
        return read_block(provider, *arguments)

    def read(*_):
        source.read([1], source.info.bounds, (8, 8))

    monkeypatch.setattr(qgis_source, "read_block", noting)
    for _ in range(2):
        (tasks := Tasks()).start("", read)
        wait_until(lambda: not tasks.busy)
        read()
    assert is_ours == [True] * 4


def test_a_source_that_is_dropped_deletes_its_provider(backend, raster):
    source = backend.open_source(raster)
    provider = source._provider
    del source
    assert sip.isdeleted(provider)


def test_a_web_layer_needs_an_area_and_has_a_lower_limit(caption):
    with serve(lambda _: (200, {"Content-Type": "image/png"}, png())) as url:
        with pytest.raises(RasterError, match="Choose an area and a resolution"):
            caption(xyz(url))
        county = Area.of([Bounds(0, 0, 20_000, 20_000).polygon])
        with pytest.raises(RasterError, match="limit is 5,000"):
            caption(xyz(url), area=county, resolutions_m=(0.6,))


def test_wms(caption):
    def answer(path):
        asked = {key.upper(): value[0] for key, value in parse_qs(urlparse(path).query).items()}
        if asked["REQUEST"] == "GetCapabilities":
            return (
                200,
                {"Content-Type": "application/vnd.ogc.wms_xml"},
                CAPABILITIES.format(url=url).encode(),
            )
        if float(asked["BBOX"].split(",")[0]) > 600:
            return 200, {"Content-Type": "application/vnd.ogc.se_xml"}, b"<ServiceExceptionReport/>"
        return 200, {"Content-Type": "image/png"}, png(int(asked["HEIGHT"]), int(asked["WIDTH"]))

    with serve(answer) as url:
        uri = f"crs=EPSG:3857&format=image/png&layers=ortho&styles=&url={url}/wms"
        done = caption(QgsRasterLayer(uri, "ortho", "wms"), **WEB)
    assert (done.summary.captioned, done.summary.failed) == (10, 2)
    assert np.all(np.array(done.chips) == ORANGE)


@pytest.mark.parametrize("provider", ["gdal", "wms"])
def test_mbtiles(caption, tmp_path, provider):
    path = tmp_path / "town.mbtiles"
    about = {"format": "png", "minzoom": 18, "maxzoom": 18, "bounds": "0,0,0.00274,0.00274"}
    with closing(sqlite3.connect(path)) as file, file:
        file.execute("CREATE TABLE metadata (name TEXT, value TEXT)")
        file.execute(
            "CREATE TABLE tiles (zoom_level INT, tile_column INT, tile_row INT, tile_data BLOB)"
        )
        file.executemany("INSERT INTO metadata VALUES (?, ?)", about.items())
        tiles = [(2**17 + x, 2**17 + y, png()) for x in (0, 1) for y in (0, 1)]
        file.executemany("INSERT INTO tiles VALUES (18, ?, ?, ?)", tiles)
    uri = str(path) if provider == "gdal" else f"type=mbtiles&url={path.as_uri()}"
    done = caption(QgsRasterLayer(uri, "town", provider), captioner=FakeCaptioner(), **WEB)
    assert done.summary.captioned >= 4
    assert np.all(np.array(done.chips) == ORANGE)
