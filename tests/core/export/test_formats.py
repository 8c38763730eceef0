"""What each format holds."""

import csv
import json
import re
import struct
import sys
from dataclasses import replace
from xml.etree import ElementTree
from zipfile import ZipFile

import numpy as np
import pytest
from made import IN_QGIS, NORTH, WEST, FakeCaptioner, FakeTagger, edit, ground, write_raster
from tilescribe.core.errors import StoreError
from tilescribe.core.export.batch import Framing
from tilescribe.core.export.page import Figures
from tilescribe.core.geometry import Polygon
from tilescribe.core.jobs.compare import compare
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.select import select
from tilescribe.core.layer.record import Record
from tilescribe.core.layer.selection import Selection

CAPTIONS = ["a river", "=1+1", '<b>it\'s "x"</b> & $title', "é" * 200]
USER_FIELDS = {
    "owner": ("TEXT", "'=Müller'", "=Müller"),
    "osm_id": ("INTEGER", "12345678901", 12345678901),
    "checked": ("BOOLEAN", "1", True),
    "seen": ("DATE", "'2024-03-01'", "2024-03-01"),
    "height_in_metres": ("REAL", "2.5", 2.5),
    "Score": ("MEDIUMINT", "7", 7),
}
TRIANGLE = Polygon((((WEST, NORTH), (WEST, NORTH - 50), (WEST + 50, NORTH), (WEST, NORTH)),))


@pytest.fixture
def write(backend, caption, store, raster, tmp_path):
    caption(raster, captioner=FakeCaptioner(CAPTIONS))

    def write(name, format_name=None, **selection):
        hits = select(backend, [backend.open_layer(store.path)], Selection(**selection))
        return export(backend, hits, tmp_path / name, format_name=format_name)

    return write


@pytest.fixture
def user_fields(write, store):
    for name, (kind, literal, _) in USER_FIELDS.items():
        edit(store, f"ALTER TABLE tiles ADD COLUMN {name} {kind}")
        edit(store, f"UPDATE tiles SET {name} = {literal} WHERE fid = 1")
    return {name: value for name, (*_, value) in USER_FIELDS.items()}


def features(summary):
    return json.loads(summary.path.read_bytes())["features"]


def rows(summary):
    with summary.path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_geojson_is_in_wgs_84(write):
    found = features(write("out.GeoJSON"))
    assert [feature["properties"]["caption"] for feature in found] == CAPTIONS
    assert found[0]["geometry"]["coordinates"][0][0] == pytest.approx([15, 45.1525], abs=2e-3)


def test_a_geopackage_of_matches_can_be_searched_again(backend, write):
    layer = backend.open_layer(write("out.gpkg", query="river").path)
    (hit,) = select(backend, [layer], Selection("river"))
    assert (hit.caption, hit.record.embedding) == ("a river", b"\1\0\2")
    assert hit.record.user_fields == {"score": 1}


def test_csv_holds_no_formula(write):
    table = rows(write("out.csv"))
    assert [row["caption"] for row in table] == ["a river", "'=1+1", *CAPTIONS[2:]]
    centre = float(table[0]["lon"]), float(table[0]["lat"])
    assert centre == pytest.approx((15.0007, 45.1530), abs=1e-4)


def test_kml_shows_no_markup(write):
    root = ElementTree.parse(write("out.kml").path)
    assert root.findall(".//{*}description")[2].text.startswith("&lt;b&gt;")
    assert root.find(".//{*}coordinates").text.startswith("15")


def test_a_shapefile_says_when_it_cuts_a_caption(write, tmp_path):
    assert "cut short in 1 of the tiles" in str(write("out.shp"))
    table = (tmp_path / "out.dbf").read_bytes()
    assert struct.unpack("<I", table[4:8]) == (4,)
    assert ("é" * 127).encode() in table


def test_the_report_is_self_contained_and_inert(write):
    page = write("out.html", query="<script>", cut=0).path.read_text("utf-8")
    assert "<b>" not in page
    assert "<script" not in page
    assert "&lt;script&gt; in scene.tif" in page
    assert "&lt;b&gt;it&#x27;s &quot;x&quot;&lt;/b&gt; &amp; $title" in page
    assert sorted(re.findall(r'(?:src|href)="(.{5})', page)) == ["#tile"] * 4 + ["data:"] * 5


@pytest.mark.parametrize(("name", "layout"), [("chips", "rsicd"), ("chips.json", "coco")])
def test_chips_are_georeferenced(backend, write, tmp_path, name, layout):
    write(name, layout)
    chip = backend.open_source(next(tmp_path.glob("chips*/**/tile_2.png")))
    assert chip.info.bounds == pytest.approx((WEST + 112, NORTH - 112, WEST + 224, NORTH), abs=1e-6)
    assert "33N" in chip.info.crs_wkt
    pixels, _ = chip.read([1, 2, 3], chip.info.bounds, (224, 224))
    assert np.array_equal(pixels, ground()[:, :224, 224:])


def test_a_chips_gaps_are_transparent_and_never_mirrored(backend, caption, write, tmp_path):
    pixels = ground(224, 224)
    pixels[:, 100:110, 100:110] = 0
    caption(write_raster(tmp_path / "hole.tif", pixels, nodata=0))
    write("chips", "rsicd")
    chip = backend.open_source(tmp_path / "chips" / "images" / "tile_1.png")
    rgba, _ = chip.read([1, 2, 3, 4], chip.info.bounds, (224, 224))
    assert np.array_equal(rgba, [*pixels, 255 * (pixels[0] > 0)])


def test_the_users_fields_travel_with_the_tiles(backend, write, user_fields):
    first, second, *_ = (feature["properties"] for feature in features(write("out.geojson")))
    assert {name: first[name] for name in user_fields} == user_fields
    assert [second.get(name) for name in user_fields] == [None] * len(user_fields)
    assert backend.open_layer(write("out.gpkg").path).record(0).user_fields == user_fields
    assert rows(write("out.csv"))[0]["owner"] == "'=Müller"
    chips = json.loads(write("out.json").path.read_bytes())["images"]
    assert [chip.get("fields") for chip in chips[:2]] == [user_fields, None]
    assert "owner: =Müller · osm_id: 12345678901" in write("out.html").path.read_text("utf-8")


def test_a_users_field_is_renamed_where_its_name_will_not_do(write, user_fields, tmp_path):
    scored = write("out.geojson", query="river")
    (found,) = (feature["properties"] for feature in features(scored))
    assert (found["score"], found["Score_2"]) == (1, 7)
    assert scored.notices == ("The field Score is exported as Score_2.",)
    assert "height_in_metres is exported as height_in_." in str(write("out.shp"))
    assert b"12345678901" in (tmp_path / "out.dbf").read_bytes()


def test_a_tile_that_the_user_drew_keeps_its_shape(backend, write, store):
    store.append([Record(TRIANGLE.bounds, outline=TRIANGLE, caption="my plot")])
    layer = backend.open_layer(write("out.gpkg", query="plot").path)
    assert layer.record(0).footprint == TRIANGLE
    assert rows(write("out.csv", query="plot"))[0]["WKT"].count(",") == 3


def test_a_fields_name_is_no_formula_either(write, store):
    edit(store, 'ALTER TABLE tiles ADD COLUMN "=1+1" TEXT')
    assert "'=1+1" in rows(write("out.csv"))[0]


def test_the_reports_map_outlines_a_tile_where_it_lies(write):
    page = write("out.html", tile_ids=("scene.tif/0.5002m/1/0",)).path.read_text("utf-8")
    assert '<path d="M0,1100 550,1100 550,550 0,550Z"' in page
    assert 'h245.4v-12" fill="none" stroke="#000"/><text x="255" y="34">50 m<' in page  # Of 224.1.
    assert "</svg>Listed tile</span>" in page


def test_exports_hold_the_tags_as_the_verdicts_leave_them(backend, caption, write, store, raster):
    caption(raster, captioner=FakeTagger())
    edit(store, "UPDATE tiles SET caption = 'woods', review = 'corrected' WHERE fid = 1")
    tags = ["trees", "houses,trees", "flats", "cloud,trees"]
    table = rows(write("out.csv"))
    assert [row["tags"] for row in table] == tags
    assert (table[0]["theme"], table[0]["model_theme"]) == ("forest", "water")
    assert [tile["properties"]["tags"] for tile in features(write("out.geojson"))] == tags
    assert "houses,trees" in write("out.kml").path.read_text("utf-8")
    assert not [notice for notice in write("out.shp").notices if "exported as" in notice]
    copy = backend.open_layer(write("out.gpkg").path)
    assert [hit.score for hit in select(backend, [copy], Selection("trees"))] == [1, 0.8]
    page = write("out.html").path.read_text("utf-8")
    assert "<small>houses 80%, trees 80%</small>" in page
    assert "<small>flats</small>" in page  # Its chance is not calibrated.


def test_the_closest_tiles_are_never_shown_as_matches(backend, write, store, tmp_path):
    hits = select(backend, [backend.open_layer(store.path)], Selection())
    hits = replace(hits[:3], scores=np.array([0.9, 0.6, 0.4]), matched=np.array([1, 0, 0], bool))
    page = export(backend, hits, tmp_path / "a.html").path.read_text("utf-8")
    assert "1 of 4 tiles match. 2 more are only among the closest." in page
    assert re.findall(r"match \d+%", page) == ["match 90%"]
    assert page.count("<em>Not a match") == 2
    assert "<td>Ground under them, counted once</td><td>1.3 ha</td>" in page


def test_another_job_can_word_the_report(backend, write, store, tmp_path):
    hits = select(backend, [backend.open_layer(store.path)], Selection())
    figures = [Figures("Left", ["What"], [["<3"]])]
    framing = Framing("Pools", "Where?", "Here.", figures, {"Collection": "Marked & kept."})
    page = export(backend, hits, tmp_path / "a.html", framing=framing).path.read_text("utf-8")
    for part in ("<h1>Pools<", ">Where?<", ">Here.<", "<td>&lt;3<", "<dd>Marked &amp; kept.<"):
        assert part in page


def test_a_report_of_change_shows_both_dates(backend, caption, write, store, raster, tmp_path):
    dates = []
    for seed in range(2):
        store.path = tmp_path / f"{seed}.gpkg"
        caption(
            write_raster(tmp_path / f"202{seed}.tif", ground(seed=seed)), captioner=FakeTagger()
        )
        dates.append(backend.open_layer(store.path))
    store.path = tmp_path / "change.gpkg"
    compare(backend, *dates, store.path)
    page = write("out.html").path.read_text("utf-8")
    assert "What changed between 2020.tif and 2021.tif?" in page
    assert page.count('class="pair"><img') == 4
    assert tmp_path.name.encode() not in write("out.gpkg").path.read_bytes()


def test_tiles_across_180_degrees_stay_narrow(caption, write, tmp_path):
    place = 833_900, 0.5, 0, 1000, 0, -0.5  # The antimeridian is at 833,978 m.
    caption(write_raster(tmp_path / "isle.tif", ground(224, 224), "EPSG:32660", place))
    rings = ElementTree.parse(write("out.kml").path).findall(".//{*}coordinates")
    parts = [[float(point.split(",")[0]) for point in ring.text.split()] for ring in rings]
    assert sorted(round(part[0]) for part in parts) == [-180, 180]
    assert np.abs(np.concatenate(parts)).max() == 180
    assert sum(map(np.ptp, parts)) == pytest.approx(112 / 111_430, rel=0.01)
    (row,) = rows(write("out.csv"))
    longitudes = [float(text) for text in re.findall(r"[(,](-?[\d.]+) ", row["WKT"])]
    assert np.ptp(longitudes) == pytest.approx(112 / 111_430, rel=0.01)
    assert 179.999 < float(row["lon"]) < 180


@pytest.mark.parametrize("is_zipped", [False, True])
def test_an_exported_geopackage_names_no_folder(backend, caption, write, tmp_path, is_zipped):
    (folder := tmp_path / "Client Müller").mkdir()
    address = file = write_raster(folder / "sheet.tif", ground())
    if is_zipped:
        with ZipFile(file := folder / "all.zip", "w") as archive:
            archive.write(address, "sheet.tif")
        address = f"/vsizip/{file}/sheet.tif"
    caption(address)
    path = write("out.gpkg").path
    assert not re.search(f"Client|{tmp_path.name}".encode(), path.read_bytes())
    file.rename(tmp_path / file.name)
    hits = select(backend, [backend.open_layer(path)], Selection())
    assert export(backend, hits, tmp_path / "a.html").notices == ()


@pytest.mark.skipif(IN_QGIS, reason="QGIS has neither GeoPandas nor DuckDB.")
def test_geoparquet_opens_in_geopandas_and_duckdb(write, user_fields, store):
    import duckdb
    import geopandas

    edit(store, "UPDATE tiles SET embedding = NULL WHERE fid = 4")
    path = write("out.parquet").path
    frame = geopandas.read_parquet(path)
    assert (frame.crs.to_epsg(), frame.area.tolist()) == (32633, [112**2] * 4)
    assert (frame.caption.tolist(), frame.osm_id[0]) == (CAPTIONS, user_fields["osm_id"])
    assert frame.embedding[0] == pytest.approx(np.array([1, 0, 2]) / 5**0.5)
    query = "SELECT list_inner_product(embedding, [1, 0, 2]) / sqrt(5) FROM read_parquet(?)"
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as database:
        cosines = [cosine for (cosine,) in database.execute(query, [str(path)]).fetchall()]
    assert cosines == pytest.approx([1, 1, 1, 0])


def test_geoparquet_without_pyarrow_says_what_to_install(write, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(StoreError, match=r"pip install tilescribe\[parquet\]"):
        write("out.parquet")
    assert not (tmp_path / "out.parquet").exists()
