"""The files that a summary is written to."""

import csv
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
from made import FakeTagger, edit, ground, write_raster
from tilescribe.core.errors import StoreError
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.select import select
from tilescribe.core.jobs.summarize import summarize
from tilescribe.core.layer.selection import Selection
from tilescribe.core.vector_files import read_vectors
from zoned import box, in_degrees, polygons, zones

NAMES = ["=Süd <b>", "Nord"]


@pytest.fixture
def wards(backend):
    islands = polygons([box(0, 0, 99, 99), box(9, 9, 19, 19)[::-1]], box(300, 0, 309, 9))
    return in_degrees(backend, islands, box(0, 112, 224, 224), name=NAMES, area_m2=[1, 2])


@pytest.fixture
def write(backend, caption, raster, store, wards, tmp_path):
    caption(raster, captioner=FakeTagger())

    def write(name, zones=wards, **options):
        return summarize(backend, backend.open_layer(store.path), zones, tmp_path / name, **options)

    return write


@pytest.mark.parametrize("name", ["a.gpkg", "a.geojson", "a.shp"])
def test_each_zone_keeps_its_fields_and_geometry(backend, write, wards, name):
    summary = write(name)
    (shape, values), _ = read_vectors(backend.toolkit, summary.path).features
    assert [len(part) for part in shape.parts] == [2, 1]
    assert shape.bounds == pytest.approx(wards.features[0].shape.bounds, abs=1e-6)
    assert (values["name"], values["area_m2_2"]) == (NAMES[0], 1)
    assert values["area_m2"] == pytest.approx(99**2 - 100 + 81, rel=0.001)
    share = values["share_wate" if name == "a.shp" else "share_water"]
    assert share == summary[0]["share_water"] == pytest.approx(0.99172, abs=1e-4)
    assert "area_m2 is exported as area_m2_2" in str(summary)


def test_a_csv_holds_no_formula(write):
    with write("a.csv").path.open(encoding="utf-8-sig") as file:
        first, second = csv.DictReader(file)
    assert (first["name"], second["share_residential"]) == (f"'{NAMES[0]}", "0.5")
    assert first["WKT"].startswith("MULTIPOLYGON (((15.0")


def test_only_an_unedited_summary_is_replaced(write, wards):
    path = write("a.gpkg").path
    with pytest.raises(StoreError, match="already exists"):
        write("a.gpkg")
    with pytest.raises(StoreError, match="made from"):
        write("a.gpkg", replace(wards, path=path), overwrite=True)
    write("a.gpkg", overwrite=True)
    edit(SimpleNamespace(path=path), "UPDATE zones SET name = 'mine'")
    with pytest.raises(StoreError, match="would be lost"):
        write("a.gpkg", overwrite=True)
    with pytest.raises(StoreError, match=r"one of \.gpkg"):
        write("a.xlsx")


def test_the_report_is_inert_and_names_no_folder(write, raster, tmp_path):
    page = write("a.html", subject="woods", title="<i>Ours").path.read_text("utf-8")
    assert "<h1>&lt;i&gt;Ours</h1>" in page
    assert "How much of each zone shows “trees”?" in page
    assert "<td>1. =Süd &lt;b&gt;</td><td>9,790 m²</td><td>0.8%</td><td>60%</td>" in page
    assert "They have no interval" in page
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}
    raster.unlink()
    page = write("b.html", None).path.read_text("utf-8")
    assert "<td>1. Whole layer</td><td>5.0 ha</td><td>0%</td><td>50%</td>" in page
    assert "pictures are missing" in page
    assert tmp_path.name not in page


def test_reports_of_nothing_say_so(backend, write, store, tmp_path):
    far = zones(box(9000, 0, 9100, 100))
    for subject in (None, "trees"):
        page = write("a.html", far, subject=subject, overwrite=True).path.read_text("utf-8")
        assert "No zone lies on captioned ground" in page
    hits = select(backend, [backend.open_layer(store.path)], Selection("river houses", top=1))
    page = export(backend, hits, tmp_path / "b.html").path.read_text("utf-8")
    assert "0 of 4 tiles match" in page
    edit(store, "UPDATE tiles SET caption = NULL, model_caption = NULL, status = 'failed'")
    assert write("a.csv", None)[0]["share_no_caption"] == 1


def test_a_layer_with_no_crs_is_measured_in_its_own_units(caption, write, tmp_path):
    caption(write_raster(tmp_path / "plain.tif", ground(), crs=None))
    assert write("a.gpkg", None)[0]["area_m2"] == 224**2
    assert "(assumed)" in write("a.html", None).path.read_text("utf-8")
    with pytest.raises(StoreError, match="has no CRS"):
        write("a.geojson", None)
