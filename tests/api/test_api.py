"""The public functions, with the bundled model. In QGIS they get the plugin's backend."""

import doctest
import re
import sys
from pathlib import Path

import pytest
import tilescribe
from made import IN_QGIS, NORTH, WEST, FakeCaptioner, Recorder, ground, write_raster

PAGE = Path(__file__).resolve().parents[2] / "docs" / "python.md"


@pytest.fixture(autouse=True)
def working_folder(request, tmp_path, monkeypatch):
    if IN_QGIS:
        request.getfixturevalue("plugin")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def layer(caption, store, raster):
    caption(raster, captioner=FakeCaptioner(["a river", "a forest", "a river bank", "a pond"]))
    return store.path


@pytest.mark.slow
def test_the_examples_in_the_docs_run(tmp_path):
    write_raster(tmp_path / "town.tif", ground(448, 672))
    blocks = re.findall(r"```pycon\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    foreign = "geopandas" if IN_QGIS else "iface"
    text = "\n".join(block for block in blocks if foreign not in block)
    names = {}
    if IN_QGIS:
        from qgis.core import QgsProject
        from qgis.utils import iface

        iface.addRasterLayer(str(tmp_path / "town.tif"), "town")
        names["iface"] = iface
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    failed, attempted = runner.run(doctest.DocTestParser().get_doctest(text, names, "", "", 0))
    if IN_QGIS:
        QgsProject.instance().clear()
        assert not {"onnxruntime", "rasterio", "pyogrio"} & set(sys.modules)
    assert (failed, attempted) == (0, text.count(">>> "))
    assert attempted > 10


def test_every_public_name_resolves_and_is_in_the_docs():
    for name in tilescribe.__all__:
        assert getattr(tilescribe, name).__name__ == name
        assert re.search(rf"`(tilescribe\.)?{name}\b", PAGE.read_text("utf-8")), name
    assert not hasattr(tilescribe, "serach")


def test_hits_are_a_sequence(layer):
    hits = tilescribe.search(layer, "river OR pond")
    assert (len(hits), repr(hits)) == (3, "<Hits: 3 of 4 tiles>")
    assert [hit.caption for hit in hits[::-1]] == ["a pond", "a river bank", "a river"]
    assert hits[-1] == hits[2] == list(hits)[2]
    assert (hits[1].record.row, hits[1].record.col, hits[1].score) == (1, 0, 1)
    with pytest.raises(IndexError):
        hits[3]


def test_one_layer_named_twice_is_searched_once(layer):
    assert len(tilescribe.search([layer, layer.name], "pond")) == 1


def test_the_geo_interface_is_in_the_first_layers_crs(caption, layer, tmp_path):
    first = tilescribe.export(layer, "first.gpkg").path
    caption(
        write_raster(tmp_path / "next zone.tif", ground(), "EPSG:32634"),
        captioner=FakeCaptioner(["a pond"]),
    )
    hits = tilescribe.search([first, layer], "pond", top=2)
    near, far = hits.__geo_interface__["features"]
    assert "33N" in hits.crs
    assert (near["properties"]["caption"], near["properties"]["score"]) == ("a pond", 1)
    assert near["geometry"]["coordinates"][0][0] == (WEST + 112, NORTH - 224)
    assert far["geometry"]["coordinates"][0][0][0] == pytest.approx(WEST + 471_600, abs=500)


def test_hits_go_into_geopandas_in_one_line(layer):
    if IN_QGIS:
        pytest.skip("QGIS need not have GeoPandas.")
    import geopandas

    hits = tilescribe.search(layer, "river")
    frame = geopandas.GeoDataFrame.from_features(hits, crs=hits.crs)
    assert (list(frame.caption), frame.crs.to_epsg()) == (["a river", "a river bank"], 32633)
    assert list(frame.area) == [112**2] * 2


def test_notices_are_logged_unless_a_feedback_takes_them(layer, caplog):
    tilescribe.search(layer, "rivr", feedback=(feedback := Recorder()))
    assert (feedback.notices[-1], caplog.messages) == ("Did you mean: river", [])
    tilescribe.search(layer, "rivr")
    assert caplog.messages == feedback.notices


def test_an_area_is_a_rectangle_or_a_file(layer, tmp_path):
    ring = [[15.0001, 45.1530], [15.0002, 45.1530], [15.0002, 45.1531], [15.0001, 45.1530]]
    (tmp_path / "a.geojson").write_text(f'{{"type": "MultiPolygon", "coordinates": [[{ring}]]}}')
    assert [hit.caption for hit in tilescribe.search(layer, area="a.geojson")] == ["a river"]
    corner = WEST + 200, NORTH - 210, WEST + 210, NORTH - 200
    assert [hit.caption for hit in tilescribe.search(layer, extent=corner)] == ["a pond"]


@pytest.mark.parametrize(
    ("function", "arguments", "cause"),
    [
        ("caption", {"rasters": "missing.tif"}, "There is no file"),
        ("caption", {"rasters": None}, "no raster"),
        ("caption", {"chip": 100}, "224 or 256"),
        ("caption", {"overlap": 90}, "from 0% to 75%"),
        ("caption", {"max_tiles": 0}, "1 or more"),
        ("caption", {"resolution": "fine"}, "not understood"),
        ("caption", {"device": "gpu"}, "no device called gpu"),
        ("caption", {"runtime": "jax"}, "no runtime called jax"),
        ("caption", {"extent": (0, 0, 1)}, "four numbers"),
        ("caption", {"extent": (0, 0, 1, 1), "area": "a.shp"}, "only one"),
        ("caption", {"area": "missing.shp"}, "cannot be read as an area"),
        ("search", {"layers": "missing.gpkg"}, "There is no file"),
        ("search", {"layers": []}, "no tile layer"),
        ("export", {"tiles": "missing.gpkg", "output": "t.csv"}, "There is no file"),
    ],
)
def test_bad_arguments_are_explained_and_write_nothing(raster, function, arguments, cause):
    defaults = {"rasters": raster, "output": "t.gpkg"} if function == "caption" else {}
    with pytest.raises(tilescribe.TileScribeError, match=cause):
        getattr(tilescribe, function)(**defaults | arguments)
    assert not list(raster.parent.glob("t.*"))
