import csv
import json
import re
import struct
from xml.etree import ElementTree

import numpy as np
import pytest
from made import FakeCaptioner, ground, write_raster
from tilescribe.core.errors import RasterError, StoreError
from tilescribe.core.export.formats import export, scored_records
from tilescribe.core.export.job import Job
from tilescribe.core.layer.tiles import Tiles
from tilescribe.core.search.index import TileIndex
from tilescribe.core.search.ranking import Results, Scope, search

CAPTIONS = ["a river", "=1+1", '<b>it\'s "x"</b> & $title', "é" * 200]


@pytest.fixture
def raster(tmp_path):
    return write_raster(tmp_path / "scene.tif", ground())


@pytest.fixture
def job(caption, store, raster, toolkit):
    caption(raster, captioner=FakeCaptioner(CAPTIONS))
    index = TileIndex(store, lambda _: None)
    return Job(index.tiles, scored_records(Results.listing({index: np.arange(4)})), toolkit)


def test_geojson_is_in_wgs_84(job, tmp_path):
    export(job, tmp_path / "out.GeoJSON")
    features = json.loads((tmp_path / "out.GeoJSON").read_bytes())["features"]
    assert [it["properties"]["caption"] for it in features] == CAPTIONS
    assert features[0]["geometry"]["coordinates"][0][0] == pytest.approx([15, 45.1525], abs=2e-3)


def test_a_geopackage_of_matches_can_be_searched_again(job, store, tmp_path):
    job.records = scored_records(search("river", Scope([TileIndex(store, lambda _: None)])))
    export(job, tmp_path / "out.gpkg")
    tiles = Tiles(type(store)(tmp_path / "out.gpkg"))
    assert (tiles.columns["caption"], tiles.columns["embedding"]) == (["a river"], [b"\1\0\2"])


def test_csv_holds_no_formula(job, tmp_path):
    export(job, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["caption"] for row in rows] == ["a river", "'=1+1", *CAPTIONS[2:]]
    assert (float(rows[0]["lon"]), float(rows[0]["lat"])) == pytest.approx((15, 45.153), abs=1e-3)


def test_kml_shows_no_markup(job, tmp_path):
    export(job, tmp_path / "out.kml")
    root = ElementTree.parse(tmp_path / "out.kml")
    assert root.findall(".//{*}description")[2].text.startswith("&lt;b&gt;")
    assert root.find(".//{*}coordinates").text.startswith("15")


def test_a_shapefile_says_when_it_cuts_a_caption(job, tmp_path):
    assert "cut short in 1 of the tiles" in export(job, tmp_path / "out.shp")
    table = (tmp_path / "out.dbf").read_bytes()
    assert struct.unpack("<I", table[4:8]) == (4,)
    assert ("é" * 127).encode() in table


def test_the_report_is_self_contained_and_inert(job, tmp_path):
    job.query = "<script>"
    export(job, tmp_path / "out.html")
    page = (tmp_path / "out.html").read_text("utf-8")
    assert "<b>" not in page
    assert "<script" not in page
    assert "&lt;b&gt;it&#x27;s &quot;x&quot;&lt;/b&gt; &amp; $title" in page
    assert sorted(re.findall(r'(?:src|href)="(.{5})', page)) == ["#tile"] * 4 + ["data:"] * 5


@pytest.mark.parametrize(("name", "layout"), [("chips", "rsicd"), ("chips.json", "coco")])
def test_chips_are_georeferenced(job, open_source, tmp_path, name, layout):
    export(job, tmp_path / name, layout)
    chip = open_source(next(tmp_path.glob("chips*/**/tile_2.png")))
    assert chip.info.bounds == pytest.approx(job.records[1].bounds)
    assert "33N" in chip.info.crs_wkt
    pixels, _ = chip.read([1, 2, 3], chip.info.bounds, (224, 224))
    assert np.array_equal(pixels, ground()[:, :224, 224:])


def test_without_the_imagery_a_report_says_so_and_chips_leave_nothing(job, raster, tmp_path):
    raster.unlink()
    assert "pictures are missing" in export(job, tmp_path / "out.html")
    with pytest.raises(RasterError, match="no longer at"):
        export(job, tmp_path / "chips", "coco")
    assert not list(tmp_path.glob("*chips*")) + list(tmp_path.glob(".tilescribe*"))


def test_nothing_is_replaced_unasked(job, store, tmp_path):
    (tmp_path / "out.dbf").write_text("precious")
    with pytest.raises(StoreError, match=r"out\.dbf already exists"):
        export(job, tmp_path / "out.shp")
    assert (tmp_path / "out.dbf").read_text() == "precious"
    assert not (tmp_path / "out.shp").exists()
    with pytest.raises(StoreError, match="made from"):
        export(job, store.path, overwrite=True)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").touch()
    with pytest.raises(StoreError, match="holds other files"):
        export(job, tmp_path / "mine", "rsicd", overwrite=True)


def test_an_earlier_export_of_chips_is_replaced_whole(job, tmp_path):
    export(job, tmp_path / "chips", "rsicd")
    job.records = job.records[:1]
    export(job, tmp_path / "chips", "rsicd", overwrite=True)
    assert len(list(tmp_path.glob("chips/images/*.png"))) == 1


def test_an_unknown_extension_lists_the_known_ones(job, tmp_path):
    with pytest.raises(StoreError, match=r"\.geojson, \.csv"):
        export(job, tmp_path / "out.xlsx")


def test_area_by_theme_counts_shared_ground_once(caption, store, raster):
    caption(raster, captioner=FakeCaptioner(["a river"]), overlap=0.5, resolutions_m=(0.5, 1.0))
    assert Tiles(store).area_by_theme() == {"water": pytest.approx(224**2, rel=0.002)}
